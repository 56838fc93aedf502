#include "osc/diagnostics/instrument.h"

#include "telemetry/statistics.h"
#include "telemetry/trace.h"

namespace transom::osc {

static_assert(static_cast<std::size_t>(Kind::get_accumulate) + 1 == trace::kOperationNames.size());

void record_operation(const Origin& origin, int target, Route route, Kind kind, std::uint64_t bytes) {
  const int peer = origin.team.card(target).world_rank;
  counters.add(by_route(Counter::mapped_ops, route));
  counters.add(by_route(Counter::mapped_bytes, route), bytes);
  if (statistics().enabled()) statistics().note_operation(peer, bytes);
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::operation, kind, route, peer, origin.window};
  event.bytes = bytes;
  trace::recorder.add(trace::kFrequent, event);
}

void note_name(Origin& origin) {
  if (!statistics().enabled() && !trace::recorder.on()) return;
  std::string name = origin.name();
  const Lock lock = origin.runtime.engine().lock();
  if (name == origin.known_name) return;
  trace::recorder.add_name(origin.window, name);
  origin.known_name = std::move(name);
}

/// The trace gets it now, since the wait that matters most is the one that never ends.
void TimedWait::begin() noexcept {
  start_ = Clock::now();
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::wait, subject_, route_, origin_.team.card(rank_).world_rank,
                     origin_.window};
  event.waited_ns = trace::kStillWaiting;
  event_ = trace::recorder.add(trace::kFrequent, event);
}

void TimedWait::end() noexcept {
  const std::chrono::nanoseconds waited = Clock::now() - start_;
  counters.add(by_route(Counter::mapped_wait_ns, route_), waited.count());
  if (event_ != 0) trace::recorder.end_wait(event_, waited);
  if (!statistics().enabled()) return;
  statistics().note_wait({waited.count(), origin_.team.card(origin_.rank).world_rank,
                          origin_.team.card(rank_).world_rank, subject_,
                          decltype(Digest::Wait::window)::of(origin_.known_name)});
}

}  // namespace transom::osc
