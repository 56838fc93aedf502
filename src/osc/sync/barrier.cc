#include "osc/sync/barrier.h"

#include <numeric>

#include "osc/sync/announce.h"

namespace transom::osc {
namespace {

Error error_for(const BarrierFailure& failure, const CommContext& comm, const progress::Streams& streams) {
  const progress::ProcInfo& proc = comm.proc(failure.culprit);
  if (failure.code == Errc::sync) {
    return {Errc::sync, "some ranks are in MPI_Win_fence and others in MPI_Win_free", proc.fields()};
  }
  // One loss gets one line, so an error that this rank already has is used again.
  if (const progress::Peer* known = streams.find(proc.id); known != nullptr && known->failure)
    return *known->failure;
  const char* fate = failure.code == Errc::transport ? " has died or its connection broke"
                     : failure.culprit_lives ? " did not make this call in time; see TRANSOM_SYNC_TIMEOUT"
                                             : " is stopped or cut off; see TRANSOM_PEER_TIMEOUT";
  return {failure.code, concat("another rank has found that rank ", proc.world_rank, fate),
          proc.fields().add("provider", comm.provider()).add("status", "relayed")};
}

}  // namespace

void Barrier::connect_partners() {
  std::vector<Target*> partners;
  for (const BarrierPlan::Step& step : context_.comm.barrier_plan().steps) {
    if (!step.waits) partners.push_back(&targets_.at(step.rank));
  }
  partners_ = std::move(partners);
}

std::unique_ptr<Error> Barrier::run(Lock& lock, WaitReason reason) {
  const Opcode opcode = reason == WaitReason::close ? Opcode::free_barrier : Opcode::barrier;
  auto partner = partners_.begin();
  for (const BarrierPlan::Step& step : context_.comm.barrier_plan().steps) {
    if (broken_) break;
    if (step.waits) {
      await_round(lock, reason, step);
      if (broken_) spread_failure();
    } else {
      if (longest_.barrier == exposure_.barriers) [[unlikely]]
        pass_blame(**partner, step.round);
      announce(**partner++, LocalSlot::kBarrier, opcode, step.round);
      exposure_.rounds_sent |= std::uint64_t{1} << step.round;
    }
  }
  return broken_ ? std::make_unique<Error>(*broken_) : nullptr;
}

/// Returns when the round's announcement has come, or with `broken_` set.
void Barrier::await_round(Lock& lock, WaitReason reason, BarrierPlan::Step step) {
  const CommContext& comm = context_.comm;
  const std::uint64_t number = exposure_.barriers;
  const int sender = step.rank;
  Exposure::Round& incoming = exposure_.rounds[step.round];
  const auto arrived = [&, slot = comm.slot_of(sender)] {
    while (take_announcement(context_, exposure_, sender, slot, LocalSlot::kBarrier)) ++incoming.arrivals;
    return incoming.arrivals >= number;
  };
  const auto has_failed = [&] {
    return exposure_.barrier_failure && exposure_.barrier_failure->barrier <= number;
  };
  const auto break_barrier = [&](const Error& error, int culprit, bool lives) {
    if (arrived() || has_failed()) return;
    broken_ = std::make_unique<Error>(error);
    exposure_.barrier_failure = {number, culprit,
                                 error.code() == Errc::timeout ? Errc::timeout : Errc::transport, lives};
  };
  // A sender that was there first is not to blame, however long this thread may be held up here.
  const bool blames = counters.attributing() && !arrived();
  TimedWait timed(context_, reason, sender);
  std::optional<StallMonitor> monitor;
  const auto review = [&] {
    const Target& awaited = targets_.at(lock, sender);
    if (const progress::Peer& peer = *awaited.channel.peer; peer.lost())
      return break_barrier(peer.failure->with(awaited.health.fields()), sender, false);
    if (!monitor) {
      monitor.emplace(context_.runtime, Wait{reason, "the other ranks", number, step.round});
    }
    if (const auto expired = monitor->review(lock, targets_, {&sender, 1}))
      break_barrier(expired->error, expired->culprit, expired->culprit_lives);
  };
  context_.engine().wait(
      lock, [&] { return arrived() || has_failed(); }, review);
  if (broken_) return;
  if (arrived()) {
    if (blames) [[unlikely]]
      charge(lock, timed, step);
    const bool sender_frees = incoming.free_barrier && incoming.arrivals == number;
    if (sender_frees == (reason == WaitReason::close)) return;
    exposure_.barrier_failure = {number, sender, Errc::sync, true};
  }
  broken_ = std::make_unique<Error>(error_for(*exposure_.barrier_failure, comm, context_.runtime.streams()));
}

/// The rank that enters last waits for nobody, so its name spreads with the rounds that depend on it.
void Barrier::charge(Lock& lock, TimedWait& timed, BarrierPlan::Step step) {
  const Duration waited = timed.elapsed();
  if (waited < progress::intervals::kSpin) return;
  const Blame& blame = (*exposure_.blames)[step.round];
  if (blame.barrier != exposure_.barriers) {
    const Unlocked unlocked(lock);
    context_.engine().poll();  // A count in shared memory overtakes the ring.
  }
  const int cause =
      blame.barrier == exposure_.barriers ? blame.world_rank : context_.comm.proc(step.rank).world_rank;
  timed.charge_all(cause);
  if (longest_.barrier != exposure_.barriers || waited > longest_.waited)
    longest_ = {exposure_.barriers, cause, waited};
}

void Barrier::pass_blame(const Target& partner, std::uint8_t round) {
  progress::Streams& streams = context_.runtime.streams();
  streams.send_message(*partner.channel.peer,
                       bytes_of(Blame{partner.part.window, longest_.barrier, longest_.cause, round}));
  streams.resume_receiver();
}

/// The ranks that wait for this one in later rounds would otherwise wait for good, and blame this one.
void Barrier::spread_failure() {
  for (Target* partner : partners_) {
    store(partner->channel.append_sync(Opcode::barrier_failure), *exposure_.barrier_failure);
    partner->channel.send();
  }
}

void Barrier::await_survivors(Lock& lock) {
  TRANSOM_ASSERT(broken_ != nullptr);
  const progress::Watchdog& watchdog = context_.engine().watchdog();
  progress::Streams& streams = context_.runtime.streams();
  const BarrierFailure failure = *exposure_.barrier_failure;
  std::vector<int> missing(context_.comm.size());
  std::iota(missing.begin(), missing.end(), 0);
  std::optional<StatusPoll> poll;
  Duration next_poll{};
  StallMonitor monitor(context_.runtime, {WaitReason::close, "the other ranks", exposure_.barriers});

  const auto settled = [&](int rank) {
    if (const StatusReply* reply = poll->reply(rank)) return reply->entered;
    progress::Peer& peer = *targets_.find(lock, rank).peer;
    // Another rank has already waited out the timeout on the culprit.
    if (rank == failure.culprit && !failure.culprit_lives && peer.liveness.unresponsive())
      streams.on_failure(peer, *broken_);
    return peer.failure.has_value();
  };
  const auto review = [&] {
    if (!poll && watchdog.awake() >= next_poll)
      poll.emplace(context_.runtime, missing, StatusQuery{WaitReason::close});
    if (poll && poll->advance(lock, targets_)) {
      std::erase_if(missing, settled);
      poll.reset();
      next_poll = watchdog.awake() + watchdog.patience() / 2;
    }
    if (const auto expired = monitor.review(lock, targets_, missing)) {
      for (const int rank : std::exchange(missing, {})) {
        if (rank != context_.rank) streams.on_failure(*targets_.find(lock, rank).peer, expired->error);
      }
    }
  };
  context_.engine().wait(
      lock, [&] { return missing.empty(); }, review);
}

}  // namespace transom::osc
