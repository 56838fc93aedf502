// The communication calls: their checks, before a route takes over.

#include "osc/window.h"

namespace transom::osc {
namespace {

/// The bytes of `from`, which must fit into `to` as a message must fit its receive.
std::uint64_t bytes_moved(const Buffer& from, const char* from_name, const Buffer& to, const char* to_name) {
  const std::uint64_t bytes = from.bytes();
  if (bytes > to.bytes()) [[unlikely]] {
    fail(Errc::truncate, "the ", from_name, " buffer has ", bytes, " bytes, but the ", to_name,
         " buffer only ", to.bytes());
  }
  return bytes;
}

/// MPI_BOTTOM is null too, but comes with a datatype of absolute addresses.
void check_not_null(const Buffer& buffer) {
  if (buffer.start() == 0) [[unlikely]]
    fail(Errc::buffer, "the buffer is null");
}

void check_operation(const Buffer& at, Op op) {
  const Basic basic = at.layout->basic;
  if (basic.element == Element::mixed) [[unlikely]] {
    fail(Errc::type, "an accumulate needs a target datatype that is made of one predefined datatype");
  }
  if (!allows(basic.family, op)) [[unlikely]] {
    fail(op == Op::compare_and_swap ? Errc::type : Errc::operation,
         "MPI does not define this operation on this datatype");
  }
}

void check_same_element(const Buffer& buffer, const char* name, const Buffer& at) {
  if (buffer.layout->basic.element != at.layout->basic.element) [[unlikely]] {
    fail(Errc::type, "the ", name, " and target datatypes are not made of the same predefined datatype");
  }
  check_not_null(buffer);
}

}  // namespace

/// Returns the target once an operation may be issued to it.
inline Target& Window::enter(int rank) {
  Target& target = targets_.at(rank);
  if (!epochs_.open_to(target.sync)) await_epoch(target);
  targets_.require_resolved(target);
  target.require_alive();
  return target;
}

void Window::await_epoch(Target& target) {
  if (!target.sync.started()) {
    fail(Errc::sync, "no access epoch is open to rank ", target.rank,
         "; it needs a lock, a fence or MPI_Win_start");
  }
  Lock lock = target.channel.lock();
  pscw_.await_post(lock, target);
}

/// Turns the displacement of a buffer that is not empty into an offset, and checks its range. This
/// is an operation's last check.
inline Buffer Window::locate(const Target& target, const Buffer& at) {
  Buffer buffer = at;
  const bool overflow = __builtin_mul_overflow(at.address, target.part.disp_unit, &buffer.address);
  const std::optional<Bounds> bounds = overflow ? std::nullopt : buffer.bounds();
  if (!bounds || at.address < 0 || !within(bounds->begin, bounds->bytes(), target.part.size)) [[unlikely]] {
    check_outside(target, at.address, buffer, bounds);
  }
  epochs_.note_operation();
  return buffer;
}

/// Only a dynamic window, which has no size, may be reached beyond its size.
void Window::check_outside(const Target& target, Address displacement, const Buffer& buffer,
                           std::optional<Bounds> bounds) {
  const Part& part = target.part;
  if (!part.dynamic && displacement < 0)
    fail(Errc::displacement, "the target displacement is negative: ", displacement);
  if (!bounds) fail(Errc::range, "the target buffer reaches beyond the address space");
  if (!part.dynamic) {
    fail(Errc::range, "bytes ", bounds->begin, " to ", bounds->end - 1, " lie outside the window of rank ",
         target.rank, ", which has ", part.size);
  }
  if (target.paths.mapped) memory_.require_attached(buffer);
}

[[gnu::always_inline]] inline void Window::dispatch(Target& target, Operation&& operation) {
  if (target.paths.by_nic) {
    operation.active_target = epochs_.active_target();
    operation.uncontended = is_uncontended(target, operation.op);
  }
  if (target.part.on_gpu || may_have_gpu()) [[unlikely]] {
    if (issue_on_gpu(target, operation, system_buffers_only())) return;
  }
  issue(target, operation);
}

void Window::put(const Buffer& origin, int rank, const Buffer& at) {
  Target& target = enter(rank);
  const std::uint64_t bytes = bytes_moved(origin, "origin", at, "target");
  if (bytes == 0) return;
  check_not_null(origin);
  dispatch(target, {.opcode = Opcode::put, .bytes = bytes, .target = locate(target, at), .origin = origin});
}

void Window::get(const Buffer& result, int rank, const Buffer& at) {
  Target& target = enter(rank);
  const std::uint64_t bytes = bytes_moved(at, "target", result, "origin");
  if (bytes == 0) return;
  check_not_null(result);
  dispatch(target, {.opcode = Opcode::get, .bytes = bytes, .target = locate(target, at), .result = result});
}

void Window::accumulate(const Buffer& origin, int rank, const Buffer& at, Op op) {
  Target& target = enter(rank);
  if (op == Op::no_op) fail(Errc::operation, "MPI_NO_OP is only for the calls that fetch");
  const std::uint64_t bytes = bytes_moved(origin, "origin", at, "target");
  if (bytes == 0) return;
  check_operation(at, op);
  check_same_element(origin, "origin", at);
  dispatch(target, {.opcode = Opcode::accumulate,
                    .bytes = bytes,
                    .target = locate(target, at),
                    .origin = origin,
                    .op = op});
}

void Window::get_accumulate(const Buffer& origin, const Buffer& result, int rank, const Buffer& at, Op op) {
  Target& target = enter(rank);
  const std::uint64_t fetched = bytes_moved(at, "target", result, "result");
  const std::uint64_t updated = op == Op::no_op ? 0 : bytes_moved(origin, "origin", at, "target");
  if (fetched == 0) return;
  check_operation(at, op);
  check_same_element(result, "result", at);
  if (updated != 0) check_same_element(origin, "origin", at);
  const Buffer memory = locate(target, at);
  // With a short origin buffer, all is read, and then the front is read again and updated.
  if (updated < fetched) {
    const Operation read{Opcode::get_accumulate, fetched, memory, {}, result, Op::no_op};
    if (updated != 0 && target.part.dynamic && !target.paths.mapped) probe_attached(target, read);
    dispatch(target, Operation(read));
  }
  if (updated != 0) dispatch(target, {Opcode::get_accumulate, updated, memory, origin, result, op});
}

void Window::compare_and_swap(const void* value, const void* expected, const Buffer& result, int rank,
                              const Buffer& at) {
  Target& target = enter(rank);
  check_operation(at, Op::compare_and_swap);
  check_not_null(result);
  if (value == nullptr || expected == nullptr) fail(Errc::buffer, "the buffer is null");
  const std::uint64_t bytes = at.layout->size;
  std::optional<SwapOperand> packed;
  Buffer operand;
  LayoutPtr apart;
  if (may_have_gpu() && !mr::GpuDetector::in_system_memory(value, expected)) [[unlikely]] {
    LayoutBuilder builder;
    for (const void* part : {value, expected}) builder.add_field(address_of(part), bytes, at.layout->basic);
    apart = builder.finish(0);
    operand = {0, 1, apart.get()};
  } else {
    operand = {address_of(packed.emplace(value, expected, bytes).data()), 2, at.layout};
  }
  dispatch(target,
           {Opcode::get_accumulate, bytes, locate(target, at), operand, result, Op::compare_and_swap});
}

Request Window::request(int rank) {
  Target& target = targets_.at(rank);
  const Lock lock = target.channel.lock();
  return Request(target);
}

}  // namespace transom::osc
