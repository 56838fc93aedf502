#pragma once

#include "datatype/cursor.h"
#include "osc/routes/contiguous.h"

namespace transom::osc {

/// One call of put, get or an accumulate, checked and not empty.
struct Operation {
  Opcode opcode;
  std::uint64_t bytes;
  Buffer target;    ///< Its address counts from the window's base.
  Buffer origin{};  ///< What is read here, unless this is a get or MPI_NO_OP.
  Buffer result{};  ///< What is written here, if the kind reads.
  Op op = Op::replace;
  const MemoryLocation* local_gpu = nullptr;  ///< Of a put's or get's `local()`, unless that is on the host.

  /// The user's buffer of a put or get.
  [[nodiscard]] const Buffer& local() const noexcept { return opcode == Opcode::put ? origin : result; }
  [[nodiscard]] bool has_operand() const noexcept { return opcode != Opcode::get && op != Op::no_op; }
  [[nodiscard]] bool contiguous() const noexcept {
    return target.contiguous() && (!has_operand() || origin.contiguous()) &&
           (!reads(opcode) || result.contiguous());
  }
  /// These walk nothing where the operation has no such buffer.
  [[nodiscard]] Cursor operands() const noexcept { return has_operand() ? Cursor(origin) : Cursor(); }
  [[nodiscard]] Cursor results() const noexcept { return reads(opcode) ? Cursor(result) : Cursor(); }
  [[nodiscard]] Element element() const noexcept { return target.layout->basic.element; }

  /// Calls `issue(kind, block)`, with the kind as a constant. The operation is contiguous.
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
};

// Each of these issues an operation by one route. None needs the engine's lock held.

/// The target's memory is mapped here. Complete on return.
void issue_mapped(Target& target, const Operation& operation);
/// Packed into frames, for the target's engine to execute.
void issue_frames(Target& target, const Operation& operation);
/// A put or get by cross-memory attach, complete on return. False if a dynamic window gave no lease.
bool issue_cma(Target& target, const Operation& operation);
/// A put or get by fi_write or fi_read, with no copy. False if a dynamic window gave no lease,
/// the buffer could not be registered, or a burst of small gets is better left to frames.
bool issue_direct(Target& target, const Operation& operation);
/// An accumulate by fi_atomic, of an element that the provider takes.
void issue_atomics(Target& target, const Operation& operation, const ProviderAtomics& atomics);

/// Has the target check all that the operation would touch, and throws if it is not attached.
void probe_attached(Target& target, const Operation& operation);

/// Chooses the route for an operation whose buffers here are on the host.
void issue(Target& target, const Operation& operation);
/// The same for memory that the CPUs accumulate.
void issue_for_cpu(Target& target, const Operation& operation);
/// Sets the sizes up to which the target's operations need no choice: they are mapped, or go in frames.
void set_fast_limits(Target& target);
/// True if the provider should carry a put or get itself.
bool suits_direct(const Target& target, const Operation& operation);

/// Chooses the route for an operation whose memory may be on GPUs. False, with nothing done, if none
/// is. `system_buffers_only` is the program's promise for all of this process's.
bool issue_on_gpu(Target& target, const Operation& operation, bool system_buffers_only);

}  // namespace transom::osc
