#pragma once

#include <algorithm>

#include "datatype/cursor.h"
#include "osc/routes/choice.h"
#include "osc/routes/offload.h"

namespace transom::osc {

/// One call of put, get or an accumulate, checked and not empty.
struct Operation {
  Opcode opcode;
  std::uint64_t bytes;
  Buffer target;    ///< Its address counts from the window's base.
  Buffer origin{};  ///< What is read here, unless this is a get or MPI_NO_OP.
  Buffer result{};  ///< What is written here, if the opcode reads.
  Op op = Op::replace;
  const MemoryLocation* local_gpu = nullptr;  ///< Of `local()`, unless that is in system memory.
  bool active_target = false;                 ///< The epoch is a fence's or MPI_Win_start's.
  bool uncontended = false;                   ///< See `is_uncontended`.

  /// The program's buffer, of an operation that has only one.
  [[nodiscard]] const Buffer& local() const noexcept { return reads(opcode) ? result : origin; }
  [[nodiscard]] bool updates() const noexcept { return accumulates(opcode) && op != Op::no_op; }
  [[nodiscard]] bool has_operand() const noexcept { return opcode != Opcode::get && op != Op::no_op; }
  [[nodiscard]] bool contiguous() const noexcept {
    return target.contiguous() && (!has_operand() || origin.contiguous()) &&
           (!reads(opcode) || result.contiguous());
  }
  /// These cursors are empty where the operation has no such buffer.
  [[nodiscard]] Cursor operands() const noexcept { return has_operand() ? Cursor(origin) : Cursor(); }
  [[nodiscard]] Cursor results() const noexcept { return reads(opcode) ? Cursor(result) : Cursor(); }
  [[nodiscard]] Element element() const noexcept { return target.layout->basic.element; }

  // See OperationShape.
  [[nodiscard]] std::uint64_t block_bytes() const noexcept {
    return std::min({bytes, target.block_bytes(), local().block_bytes()});
  }
  [[nodiscard]] LocalMemory local_memory() const noexcept {
    if (local_gpu == nullptr) return LocalMemory::system;
    return local_gpu->device() ? LocalMemory::gpu : LocalMemory::gpu_unregistrable;
  }

  /// Reports the operation to the tools.
  void note(const Target& on, Route route) const {
    on.note(route, opcode, bytes, [this] { return *target.bounds(); });
  }

  /// Calls `issue(opcode, ContiguousOp)`, with the opcode as a constant. The operation is contiguous.
  template <class Issue>
  void as_contiguous(const Issue& issue) const {
    const ContiguousOp single{static_cast<std::uint64_t>(target.start()),
                              bytes,
                              has_operand() ? pointer_to(origin.start()) : nullptr,
                              reads(opcode) ? pointer_to(result.start()) : nullptr,
                              element(),
                              op};
    with_constant(opcode, [&](auto constant) { issue(constant, single); });
  }

  /// Calls `move(here, there, bytes)` for each piece of a put or get that is contiguous on both sides.
  template <class Move>
  void for_each_piece(const Move& move) const {
    Cursor here(local());
    Cursor there(target);
    for (std::uint64_t left = bytes; left != 0;) {
      const std::uint64_t piece = std::min({left, here.contiguous(), there.contiguous()});
      move(pointer_to(here.take(piece).offset), there.take(piece).offset, piece);
      left -= piece;
    }
  }
};

}  // namespace transom::osc
