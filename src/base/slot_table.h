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
    Slot& slot = slots_[index_of(handle)];
    free_ = std::exchange(slot.handle, handle);
    slot.value = std::move(value);
    ++size_;
    return handle;
  }

  /// What `insert` will return, if no other change comes first. That insertion cannot fail.
  [[gnu::always_inline]] Handle next_handle() {
    if (free_ == kEnd) [[unlikely]]
      grow();
    return free_;
  }

  [[nodiscard]] Value* find(Handle handle) noexcept {
    const std::uint32_t index = index_of(handle);
    return index < slots_.size() && slots_[index].handle == handle ? &slots_[index].value : nullptr;
  }

  /// Does nothing if the handle is stale.
  [[gnu::always_inline]] void erase(Handle handle) noexcept {
    if (find(handle) == nullptr) return;
    Slot& slot = slots_[index_of(handle)];
    slot.value = Value{};
    // Generations stay odd, so that no handle is zero when they wrap.
    slot.handle = std::exchange(free_, Handle{static_cast<std::uint64_t>(handle) + 2 * kGeneration});
    --size_;
  }

  /// Calls `visit(handle, value)`, which may erase but not insert.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (std::uint32_t index = 0; index < slots_.size(); ++index) {
      Slot& slot = slots_[index];
      if (const Handle handle = slot.handle; index_of(handle) == index) visit(handle, slot.value);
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
  static constexpr std::uint64_t kGeneration = std::uint64_t{1} << 32;
  static constexpr Handle kEnd{UINT64_MAX};

  struct Slot {
    Value value{};
    /// The tenant's. In a free slot, the one that the next free slot will get, which names another index.
    Handle handle = kEnd;
  };

  static std::uint32_t index_of(Handle handle) noexcept { return static_cast<std::uint32_t>(handle); }

  [[gnu::noinline]] void grow() {
    slots_.emplace_back();
    free_ = Handle{kGeneration | (slots_.size() - 1)};
  }

  std::vector<Slot> slots_;
  Handle free_ = kEnd;  ///< What the first free slot will get.
  std::size_t size_ = 0;
};

}  // namespace transom
