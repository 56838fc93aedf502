#pragma once

#include <memory>

namespace transom {

/// A member that most objects never use, and that takes one pointer until its first use. Not thread-safe.
template <class Value>
class OnDemand {
 public:
  Value& operator*() {
    if (!value_) value_ = std::make_unique<Value>();
    return *value_;
  }
  Value* operator->() { return &**this; }

  /// Null before the first use.
  [[nodiscard]] const Value* peek() const noexcept { return value_.get(); }
  void reset() noexcept { value_.reset(); }

 private:
  std::unique_ptr<Value> value_;
};

}  // namespace transom
