// Operations by loads and stores, on memory that is mapped into this process.

#include <algorithm>

#include "datatype/accumulate.h"
#include "datatype/cursor.h"
#include "osc/routes/joint_copy.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

void accumulate_chunks(Target& target, const Operation& operation) {
  const bool has_operand = operation.has_operand();
  const bool has_result = reads(operation.opcode);
  Cursor there(operation.target);
  Cursor operands = operation.operands();
  Cursor results = operation.results();
  std::vector<std::byte> packed_operand;
  std::vector<std::byte> packed_result;
  const std::uint64_t limit = Chunk::limit_for(operation.element(), kAccumulateBytes);

  for (std::uint64_t left = operation.bytes; left != 0;) {
    const Chunk chunk(there, std::min(left, limit));
    const std::uint64_t bytes = chunk.bytes();
    const std::byte* operand = nullptr;
    if (has_operand && operands.contiguous() >= bytes) {
      operand = pointer_to(operands.take(bytes).offset);
    } else if (has_operand) {
      packed_operand.resize(bytes);
      operands.pack(packed_operand.data(), bytes);
      operand = packed_operand.data();
    }
    const bool in_place = has_result && results.contiguous() >= bytes;
    if (has_result && !in_place) packed_result.resize(bytes);
    std::byte* result = in_place ? pointer_to(results.take(bytes).offset) : packed_result.data();
    {
      const auto held = hold_accumulate_lock(target);
      accumulate(chunk.runs(), *target.paths.mapped, operation.element(), operation.op, operand,
                 has_result ? result : nullptr);
    }
    if (has_result && !in_place) results.unpack(result, bytes);
    left -= bytes;
  }
}

void copy_mapped_jointly(Target& target, const Operation& operation) {
  copy_jointly(target, operation, [&](std::byte* here, Address there, std::uint64_t bytes) {
    std::byte* memory = pointer_to(*target.paths.mapped + there);
    operation.opcode == Opcode::put ? copy_bytes(memory, here, bytes) : copy_bytes(here, memory, bytes);
    return true;
  });
}

}  // namespace

void contend_for_accumulate_lock(Target& target) {
  constexpr int kSpins = 2000;
  AccumulateLock& wanted = target.paths.shared_state->accumulate;
  for (int i = 0; i < kSpins; ++i) {
    if (!wanted.held() && wanted.try_lock(target.context().rank)) return;
    cpu_relax();
  }
  Lock lock = target.channel.lock();
  target.health.wait(lock, {WaitReason::accumulate, "another accumulate on the target"},
                     [&] { return wanted.try_lock(target.context().rank); });
}

void issue_mapped(Target& target, const Operation& operation) {
  if (operation.bytes <= kAccumulateBytes && operation.contiguous()) {
    return operation.as_contiguous(
        [&](auto opcode, const ContiguousOp& single) { issue_mapped_fast<opcode()>(target, single); });
  }
  operation.note(target, Route::mapped);
  mapped_stores = true;
  if (accumulates(operation.opcode)) return accumulate_chunks(target, operation);
  if (operation.bytes >= kJointMappedBytes && operation.contiguous() && !target.own())
    return copy_mapped_jointly(target, operation);

  Buffer memory = operation.target;
  memory.address += *target.paths.mapped;
  if (operation.opcode == Opcode::put) return copy(memory, operation.origin, operation.bytes);
  copy(operation.result, memory, operation.bytes);
}

}  // namespace transom::osc
