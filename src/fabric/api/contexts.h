#pragma once

#include <rdma/fabric.h>

#include <deque>
#include <mutex>
#include <unordered_map>

#include "base/slot_table.h"

namespace transom::fabric {

/// Turns handles into operation contexts and back, without ever following a pointer that a
/// completion brought. Thread-safe.
///
/// Most providers take any value, and get the handle itself. Those with FI_CONTEXT or FI_CONTEXT2
/// use the context as scratch memory, and get a block that is looked up by address.
class Contexts {
 public:
  explicit Contexts(bool scratch_needed) noexcept : scratch_needed_(scratch_needed) {}

  void* open(Handle handle) {
    return scratch_needed_ ? lend(handle) : reinterpret_cast<void*>(static_cast<std::uintptr_t>(handle));
  }

  /// Handle::none if the context is known not to be open.
  Handle close(void* context) {
    return scratch_needed_ ? take_back(context) : Handle{reinterpret_cast<std::uintptr_t>(context)};
  }

 private:
  void* lend(Handle handle);
  Handle take_back(void* context);

  const bool scratch_needed_;
  std::mutex mutex_;
  std::deque<fi_context2> blocks_;
  std::deque<void*> idle_;
  std::unordered_map<void*, Handle> lent_;
};

}  // namespace transom::fabric
