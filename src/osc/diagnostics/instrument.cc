#include "osc/diagnostics/instrument.h"

#include "telemetry/statistics.h"
#include "telemetry/trace.h"

namespace transom::osc {

static_assert(static_cast<std::size_t>(Opcode::get_accumulate) + 1 == trace::kOperationNames.size());

void record_operation(const WindowContext& context, int target, Route route, Opcode opcode,
                      std::uint64_t bytes) {
  const int peer = context.comm.proc(target).world_rank;
  counters.add(by_route(Counter::mapped_ops, route));
  counters.add(by_route(Counter::mapped_bytes, route), bytes);
  if (statistics().enabled()) statistics().note_operation(peer, bytes);
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::operation, opcode, route, peer, context.window};
  event.bytes = bytes;
  trace::recorder.add(trace::kFrequent, event);
}

void note_name(WindowContext& context) {
  if (!statistics().enabled() && !trace::recorder.on()) return;
  std::string name = context.name();
  const Lock lock = context.runtime.engine().lock();
  if (name == context.known_name) return;
  trace::recorder.add_name(context.window, name);
  context.known_name = std::move(name);
}

/// The trace gets it now, since the wait that matters most is the one that never ends.
void TimedWait::begin() noexcept {
  start_ = Clock::now();
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::wait, reason_, route_, context_.comm.proc(rank_).world_rank,
                     context_.window};
  event.waited_ns = trace::kStillWaiting;
  event_ = trace::recorder.add(trace::kFrequent, event);
}

void TimedWait::end() noexcept {
  const std::chrono::nanoseconds waited = Clock::now() - start_;
  counters.add(by_route(Counter::mapped_wait_ns, route_), waited.count());
  if (event_ != 0) trace::recorder.end_wait(event_, waited);
  if (!statistics().enabled()) return;
  statistics().note_wait({waited.count(), context_.comm.proc(context_.rank).world_rank,
                          context_.comm.proc(rank_).world_rank, reason_,
                          decltype(Digest::Wait::window)::of(context_.known_name)});
}

}  // namespace transom::osc
