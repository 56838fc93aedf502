// The fast paths: one contiguous block, into mapped memory or into a frame. Every instruction counts here.
#pragma once

#include "datatype/kernels.h"
#include "osc/handlers/proxy_access.h"
#include "osc/origin/target.h"

namespace transom::osc {

/// An operation that has been checked, and whose buffers are in system memory.
struct ContiguousOp {
  std::uint64_t offset;  ///< From the window's base.
  std::uint64_t bytes;
  const std::byte* operand;
  std::byte* result;
  Element element;
  Op op;
};

inline Bounds range_of(std::uint64_t offset, std::uint64_t bytes) noexcept {
  return {static_cast<Address>(offset), static_cast<Address>(offset + bytes)};
}

/// The operand of Op::compare_and_swap.
class SwapOperand {
 public:
  static constexpr std::size_t kMaxBytes = sizeof(__int128_t);

  SwapOperand(const void* value, const void* expected, std::size_t bytes) noexcept {
    copy_bytes(packed_.data(), static_cast<const std::byte*>(value), bytes);
    copy_bytes(packed_.data() + bytes, static_cast<const std::byte*>(expected), bytes);
  }

  [[nodiscard]] const std::byte* data() const noexcept { return packed_.data(); }

 private:
  std::array<std::byte, 2 * kMaxBytes> packed_;
};

/// Whether this thread has written to mapped memory since its last `complete_mapped`.
[[gnu::tls_model("initial-exec")]] inline thread_local bool mapped_stores = false;

/// Completes this thread's operations on mapped memory, and with `own_stores` those that the program has made
/// itself.
inline void complete_mapped(Completion completion, [[maybe_unused]] bool own_stores) noexcept {
#ifdef __x86_64__
  // Another thread's stores are visible to all by the time that this one may complete them.
  const bool stores = completion == Completion::remote && (std::exchange(mapped_stores, false) || own_stores);
#else
  const bool stores = completion == Completion::remote;
#endif
  stores ? std::atomic_thread_fence(std::memory_order_seq_cst)
         : std::atomic_thread_fence(std::memory_order_acquire);
}

void contend_for_accumulate_lock(Target& target);

/// Waits for the accumulate lock of a target whose SharedState is mapped.
inline std::lock_guard<AccumulateLock> hold_accumulate_lock(Target& target) {
  AccumulateLock& wanted = target.paths.shared_state->accumulate;
  if (!wanted.try_lock(target.context().rank)) [[unlikely]]
    contend_for_accumulate_lock(target);
  return {wanted, std::adopt_lock};
}

template <Opcode kOpcode>
[[gnu::always_inline]] inline void issue_mapped_fast(Target& target, const ContiguousOp& operation) {
  // A lambda that refers to `operation` would keep all of it in memory, on every route.
  const std::uint64_t offset = operation.offset;
  const std::uint64_t bytes = operation.bytes;
  std::byte* memory = pointer_to(*target.paths.mapped + static_cast<Address>(offset));
  const auto read = [=, result = operation.result] { copy_bytes(result, memory, bytes); };
  if constexpr (kOpcode == Opcode::get) {
    read();
  } else if constexpr (kOpcode == Opcode::put) {
    copy_bytes(memory, operation.operand, bytes);
    mapped_stores = true;
  } else if (!reads(kOpcode) || operation.op != Op::no_op ||
             !target.paths.shared_state->accumulate.try_read([&] { by_proxy(read); })) {
    const auto held = hold_accumulate_lock(target);
    if (reads(kOpcode)) read();
    kernels_for(operation.element)[operation.op](memory, operation.operand, bytes);
    mapped_stores = true;
  }
  target.note(Route::mapped, kOpcode, bytes, [=] { return range_of(offset, bytes); });
}

/// Takes the operation in parts, which stay in the caller's registers.
template <Opcode kOpcode>
[[gnu::noinline]] void append_record(Target& target, std::uint64_t offset, std::uint64_t bytes,
                                     const std::byte* operand, std::byte* result, Element element, Op op) {
  RecordHeader header{kOpcode, 0, {}, 0, static_cast<std::uint32_t>(bytes)};
  if constexpr (accumulates(kOpcode)) header.detail = static_cast<std::uint8_t>(op), header.element = element;
  target.note(Route::frames, kOpcode, bytes, [&] { return range_of(offset, bytes); });
  const auto fill_body = [&](std::byte* body) {
    body = store(body, offset);
    if (payload_bytes(header) != 0) copy_bytes(body, operand, payload_bytes(header));
  };
  const bool short_put = kOpcode == Opcode::put && record_bytes(header) <= PutReservations::kMaxBytes;
  if (short_put && target.channel.reservations.try_fill(
                       record_bytes(header), [&](std::byte* record) { fill_body(store(record, header)); })) {
    return;
  }
  Lock lock = target.channel.lock();
  std::byte* body = target.begin_request(lock, header, reply_bytes(header));
  if constexpr (reads(kOpcode)) body = store(body, target.channel.expect(bytes, address_of(result)));
  fill_body(body);
  target.channel.end_operation();
  if (short_put) target.channel.reserve_in_burst();
}

/// The operation fits one record.
template <Opcode kOpcode>
[[gnu::always_inline]] inline void issue_frame_fast(Target& target, const ContiguousOp& operation) {
  append_record<kOpcode>(target, operation.offset, operation.bytes, operation.operand, operation.result,
                         operation.element, operation.op);
}

}  // namespace transom::osc
