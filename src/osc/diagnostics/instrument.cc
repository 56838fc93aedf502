#include "osc/diagnostics/instrument.h"

#include "osc/hangs/hangs.h"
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

void probe(const WindowContext& context, const IssuedOperation& operation, int peer) {
  if (context.is_checkers) return;
  PollDetector& polls = context.runtime.hangs->polls;
  if (!reads(operation.opcode) || operation.range.bytes() > LocationQuery::kMaxWordBytes)
    return polls.note_other_operation();
  polls.note({peer, operation.window, operation.range.begin, operation.range.bytes(), false, current_stack(),
              current_call.name});
}

}  // namespace

void record_operation(const WindowContext& context, const IssuedOperation& operation) {
  const int peer = context.comm.proc(operation.target).world_rank;
  counters.add(by_route(Counter::mapped_ops, operation.route));
  counters.add(by_route(Counter::mapped_bytes, operation.route), operation.bytes);
  if (counters.probing()) probe(context, operation, peer);
  if (!counters.attributing()) return;
  const StackId stack = current_stack();
  if (statistics().enabled()) statistics().note_operation(peer, operation.bytes, stack);
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::operation, trace_number(operation.opcode), operation.route, peer,
                     context.window};
  event.act = {operation.bytes, static_cast<std::uint64_t>(stack)};
  trace::recorder.add(trace::kFrequent, event);
}

void record_sync(const WindowContext& context, Bytes memory) {
  if (!counters.probing() || memory.empty()) return;
  context.runtime.hangs->polls.note({context.comm.proc(context.rank).world_rank, context.window,
                                     address_of(memory.data()), memory.size(), true, current_stack(),
                                     current_call.name});
}

void record_window(const WindowContext& context) {
  counters.add(Counter::windows);
  if (!trace::recorder.on()) return;
  trace::Event event{trace::Type::window, context.flavor == Flavor::create, {}, 0, context.window};
  event.act = {0, static_cast<std::uint64_t>(current_stack())};
  trace::recorder.add(trace::kRare, event);
}

void note_name(WindowContext& context) {
  TRANSOM_ASSERT(engine_unlocked());
  const bool checked = context.runtime.settings().races != RacesChoice::off;
  const bool recorded = statistics().enabled() || trace::recorder.on();
  if (!checked && !recorded) return;
  std::string name = context.name();
  context.is_checkers = checked && name == kCheckerWindowName;
  if (!recorded) return;
  const Lock lock = context.runtime.engine().lock();
  if (name == context.known_name) return;
  trace::recorder.add_name(context.window, name);
  context.known_name = std::move(name);
}

void TimedWait::begin() noexcept {
  const int cause = context_.comm.proc(rank_).world_rank;
  const StackId stack = counters.attributing() ? current_stack() : StackId::none;
  const std::uint64_t event = trace::recorder.begin_wait(reason_, route_, cause, context_.window, stack);
  const Time now = Clock::now();
  state_ = {now,
            now,
            {},
            cause,
            reason_ != WaitReason::lock && route_ != Route::cma && route_ != Route::ipc,
            stack,
            event,
            std::exchange(innermost, this)};
}

void TimedWait::charge_all(int world_rank) noexcept {
  state_->cause = world_rank;
  state_->has_cause = true;
  if (state_->event != 0) trace::recorder.charge_wait(state_->event, world_rank);
}

/// Boyer and Moore's majority vote, weighted by time.
void TimedWait::charge(WaitReason reason, int world_rank) noexcept {
  if (innermost == nullptr || innermost->reason_ != reason) return;
  State& state = *innermost->state_;
  const Time now = Clock::now();
  const Duration share = now - std::exchange(state.sampled, now);
  state.lead += world_rank == state.cause ? share : -share;
  if (state.lead >= Duration{} && state.has_cause) return;
  state.lead = std::chrono::abs(state.lead);
  innermost->charge_all(world_rank);
}

void TimedWait::end() noexcept {
  TRANSOM_ASSERT(engine_locked());
  innermost = state_->outer;
  const std::chrono::nanoseconds waited = elapsed();
  counters.add(by_route(Counter::mapped_wait_ns, route_), waited.count());
  if (state_->event != 0) trace::recorder.end_wait(state_->event);
  if (!statistics().enabled()) return;
  statistics().note_wait({waited.count(), context_.comm.proc(context_.rank).world_rank, state_->cause,
                          reason_, decltype(Digest::Wait::window)::of(context_.known_name)},
                         state_->stack, state_->has_cause);
}

}  // namespace transom::osc
