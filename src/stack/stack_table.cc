#include "stack/stack_table.h"

#include <unwind.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>

namespace transom {
namespace {

/// Where a stack's return addresses lie in memory. From the same frame, equal words there mean the same
/// stack.
struct Signature {
  struct Slot {
    const std::uintptr_t* at;
    std::uintptr_t address;
  };

  /// The innermost first, so that nothing is read beyond a stack that differs.
  [[gnu::no_sanitize("address", "thread")]] [[nodiscard]] bool matches() const noexcept {
    for (const Slot& slot : slots) {  // NOLINT(readability-use-anyofallof): a lambda would be instrumented.
      if (slot.at == nullptr || *slot.at != slot.address) return false;
    }
    return true;
  }

  std::vector<Slot> slots;
  StackId id{};
};

struct StackTable {
  std::mutex mutex;
  std::map<Stack, StackId> ids;
  std::vector<const Stack*> stacks;
  std::unordered_multimap<const void*, Signature> signatures;  ///< By the innermost frame.
};

/// Never destroyed, since the program may call MPI from an exit handler.
StackTable& stack_table() {
  static auto& only = *new StackTable;
  return only;
}

struct Unwinding {
  const std::uintptr_t* floor;  ///< Where the last frame ended.
  Signature signature{};
};

/// A call leaves its return address in the callee's frame: at the top on x86-64, and lower on others.
[[gnu::no_sanitize("address", "thread")]] _Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* data) {
  constexpr std::ptrdiff_t kMaxWords = 4096;
  Unwinding& unwinding = *static_cast<Unwinding*>(data);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder has only integers.
  const auto* top = reinterpret_cast<const std::uintptr_t*>(::_Unwind_GetCFA(frame));
  const std::uintptr_t address = ::_Unwind_GetIP(frame);
  std::vector<Signature::Slot>& slots = unwinding.signature.slots;
  if (slots.empty() && top <= unwinding.floor) return _URC_NO_REASON;
  if (address == 0) return _URC_END_OF_STACK;
  const std::uintptr_t* at = top - 1;
  while (at >= unwinding.floor && top - at < kMaxWords && *at != address) --at;
  slots.push_back({at >= unwinding.floor && *at == address ? at : nullptr, address});
  unwinding.floor = top;
  return slots.size() < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

StackId add_stack(StackTable& table, const void* frame) {
  Unwinding unwinding{static_cast<const std::uintptr_t*>(frame)};
  Signature& signature = unwinding.signature;
  signature.slots.reserve(kMaxFrames);
  ::_Unwind_Backtrace(add_frame, &unwinding);
  Stack stack(signature.slots.size());
  std::ranges::transform(signature.slots, stack.begin(), &Signature::Slot::address);

  signature.id = number_of(std::move(stack));
  const std::lock_guard lock(table.mutex);
  if (table.signatures.size() == kMaxStacks) table.signatures.clear();
  if (signature.matches()) table.signatures.emplace(frame, signature);
  return signature.id;
}

}  // namespace

[[gnu::noinline]] StackId current_stack() noexcept try {
  StackTable& table = stack_table();
  const void* frame = __builtin_frame_address(0);
  {
    const std::lock_guard lock(table.mutex);
    for (auto [next, end] = table.signatures.equal_range(frame); next != end; ++next) {
      if (next->second.matches()) return next->second.id;
    }
  }
  return add_stack(table, frame);
} catch (const std::bad_alloc&) {
  return StackId::none;
}

StackId number_of(Stack stack) {
  StackTable& table = stack_table();
  const std::lock_guard lock(table.mutex);
  auto known = table.ids.find(stack);
  if (known == table.ids.end() && table.stacks.size() < kMaxStacks) {
    known = table.ids.emplace(std::move(stack), static_cast<StackId>(table.stacks.size() + 1)).first;
    table.stacks.push_back(&known->first);
  }
  return known != table.ids.end() ? known->second : StackId::none;
}

Stack stack_of(StackId id) {
  StackTable& table = stack_table();
  const std::lock_guard lock(table.mutex);
  return id != StackId::none ? *table.stacks.at(static_cast<std::size_t>(id) - 1) : Stack();
}

std::uint32_t stack_count() noexcept {
  StackTable& table = stack_table();
  const std::lock_guard lock(table.mutex);
  return static_cast<std::uint32_t>(table.stacks.size());
}

}  // namespace transom
