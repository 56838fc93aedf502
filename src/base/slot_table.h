#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace transom {

/// Names an entry of a SlotTable: the generation in the high half, the slot in the low. Never zero.
enum class Handle : std::uint64_t { none = 0 };

/// Holds what a completion or a peer may refer to later. A handle to an erased entry finds nothing,
/// even when the slot has a new tenant. Not thread-safe; insertion moves the entries.
template <class Value>
class SlotTable {
 public:
  Handle insert(Value value) {
    const Handle handle = next_handle();
    Slot& slot = slots_[free_];
    free_ = slot.next_free;
    slot.value = std::move(value);
    ++slot.generation;
    ++size_;
    return handle;
  }

  /// What `insert` will return, if no other change comes first. That insertion cannot fail.
  [[gnu::always_inline]] Handle next_handle() {
    if (free_ == kEnd) [[unlikely]] {
      slots_.emplace_back();
      free_ = static_cast<std::uint32_t>(slots_.size() - 1);
    }
    return Handle{std::uint64_t{slots_[free_].generation + 1} << 32 | free_};
  }

  [[nodiscard]] Value* find(Handle handle) noexcept {
    const auto generation = static_cast<std::uint32_t>(static_cast<std::uint64_t>(handle) >> 32);
    const std::uint32_t index = index_of(handle);
    const bool live = index < slots_.size() && slots_[index].generation == generation && generation % 2 == 1;
    return live ? &slots_[index].value : nullptr;
  }

  /// Does nothing if the handle is stale.
  [[gnu::always_inline]] void erase(Handle handle) noexcept {
    if (find(handle) == nullptr) return;
    Slot& slot = slots_[index_of(handle)];
    slot.value = Value{};
    ++slot.generation;
    slot.next_free = std::exchange(free_, index_of(handle));
    --size_;
  }

  /// Calls `visit(handle, value)`, which may erase but not insert.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (std::uint32_t index = 0; index < slots_.size(); ++index) {
      Slot& slot = slots_[index];
      if (slot.generation % 2 == 1) visit(Handle{std::uint64_t{slot.generation} << 32 | index}, slot.value);
    }
  }

  template <class Test>
  void erase_if(const Test& test) {
    for_each([&](Handle handle, const Value& value) {
      if (test(value)) erase(handle);
    });
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  static constexpr std::uint32_t kEnd = UINT32_MAX;

  struct Slot {
    Value value{};
    std::uint32_t generation = 0;  ///< Odd while occupied.
    std::uint32_t next_free = kEnd;
  };

  static std::uint32_t index_of(Handle handle) noexcept { return static_cast<std::uint32_t>(handle); }

  std::vector<Slot> slots_;
  std::uint32_t free_ = kEnd;
  std::size_t size_ = 0;
};

}  // namespace transom
