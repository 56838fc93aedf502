#include "osc/diagnostics/instrument.h"

#include "telemetry/statistics.h"
#include "telemetry/trace.h"

namespace transom::osc {
namespace {

/// The operation's index in trace::kOperationNames, which stored traces fix for good.
std::uint8_t trace_number(Opcode opcode) noexcept {
  static_assert(trace::kOperationNames.size() == 4);
  TRANSOM_ASSERT(is_operation(opcode));
  switch (opcode) {
    case Opcode::put: return 0;
    case Opcode::get: return 1;
    case Opcode::accumulate: return 2;
    default: return 3;
  }
}

}  // namespace

void record_operation(const WindowContext& context, const IssuedOperation& operation) {
  const int peer = context.comm.proc(operation.target).world_rank;
  counters.add(by_route(Counter::mapped_ops, operation.route));
  counters.add(by_route(Counter::mapped_bytes, operation.route), operation.bytes);
  if (statistics().enabled()) statistics().note_operation(peer, operation.bytes);
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::operation, trace_number(operation.opcode), operation.route, peer,
                     context.window};
  event.bytes = operation.bytes;
  trace::recorder.add(trace::kFrequent, event);
}

void note_name(WindowContext& context) {
  TRANSOM_ASSERT(engine_unlocked());
  if (!statistics().enabled() && !trace::recorder.on()) return;
  std::string name = context.name();
  const Lock lock = context.runtime.engine().lock();
  if (name == context.known_name) return;
  trace::recorder.add_name(context.window, name);
  context.known_name = std::move(name);
}

/// The trace gets the event now, since the wait that matters most is the one that never ends.
void TimedWait::begin() noexcept {
  start_ = Clock::now();
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::wait, reason_, route_, context_.comm.proc(rank_).world_rank,
                     context_.window};
  event.waited_ns = trace::kStillWaiting;
  event_ = trace::recorder.add(trace::kFrequent, event);
}

void TimedWait::end() noexcept {
  TRANSOM_ASSERT(engine_locked());
  const std::chrono::nanoseconds waited = Clock::now() - start_;
  counters.add(by_route(Counter::mapped_wait_ns, route_), waited.count());
  if (event_ != 0) trace::recorder.end_wait(event_, waited);
  if (!statistics().enabled()) return;
  statistics().note_wait({waited.count(), context_.comm.proc(context_.rank).world_rank,
                          context_.comm.proc(rank_).world_rank, reason_,
                          decltype(Digest::Wait::window)::of(context_.known_name)});
}

}  // namespace transom::osc
