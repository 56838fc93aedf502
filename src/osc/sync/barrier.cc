// The barrier of MPI_Win_fence and MPI_Win_free, and what is left of it once a rank is lost.

#include <numeric>

#include "osc/window.h"

namespace transom::osc {
namespace {

Error error_for(const BarrierFailure& barrier_failure, const CommContext& comm,
                const progress::Streams& streams) {
  const progress::ProcInfo& proc = comm.proc(barrier_failure.culprit);
  if (barrier_failure.code == Errc::sync) {
    return {Errc::sync, "some ranks are in MPI_Win_fence and others in MPI_Win_free", proc.fields()};
  }
  // One loss, one line.
  if (const progress::Peer* known = streams.find(proc.id); known != nullptr && known->failure)
    return *known->failure;
  const char* fate = barrier_failure.code == Errc::transport ? " has died or its connection broke"
                     : barrier_failure.culprit_lives
                         ? " did not make this call in time; see TRANSOM_SYNC_TIMEOUT"
                         : " is stopped or cut off; see TRANSOM_PEER_TIMEOUT";
  return {barrier_failure.code, concat("another rank has found that rank ", proc.world_rank, fate),
          proc.fields().add("provider", comm.provider()).add("status", "relayed")};
}

/// Keeps it from ever being freed.
void abandon(const mr::GpuMemory& memory) { std::ignore = new mr::GpuMemory(memory); }

}  // namespace

void Window::find_partners() {
  if (!partners_.empty()) return;
  std::vector<Target*> partners;
  const std::int64_t size = comm_->size();
  for (std::int64_t step = 1; step < size; step *= 2) {
    partners.push_back(&target(static_cast<int>((context_.rank + step) % size)));
  }
  partners_ = std::move(partners);
}

void Window::enter_barrier() noexcept {
  ++exposure_.barriers;
  exposure_.rounds_sent = 0;
}

/// A dissemination barrier. Each round has one sender, so counting its arrivals tells barriers apart.
std::unique_ptr<Error> Window::barrier(Lock& lock, WaitReason reason) {
  for (std::size_t round = 0; round < partners_.size() && !broken_; ++round) {
    announce(*partners_[round], LocalSlot::kBarrier,
             reason == WaitReason::close ? Opcode::free_barrier : Opcode::barrier,
             static_cast<std::uint8_t>(round));
    ++exposure_.rounds_sent;
    await_round(lock, reason, round);
    if (broken_) spread_failure();
  }
  return broken_ ? std::make_unique<Error>(*broken_) : nullptr;
}

/// Returns when the round's signal has come, or with `broken_` set.
void Window::await_round(Lock& lock, WaitReason reason, std::size_t round) {
  const std::uint64_t number = exposure_.barriers;
  const int sender =
      static_cast<int>((context_.rank - (std::int64_t{1} << round) + comm_->size()) % comm_->size());
  Exposure::Round& come = exposure_.rounds[round];
  const auto arrived = [&, slot = comm_->slot_of(sender)] {
    while (take_announcement(sender, slot, LocalSlot::kBarrier)) ++come.arrivals;
    return come.arrivals >= number;
  };
  const auto has_failed = [&] {
    return exposure_.barrier_failure && exposure_.barrier_failure->barrier <= number;
  };
  const auto barrier_failure = [&](const Error& error, int culprit, bool lives) {
    if (arrived() || has_failed()) return;
    broken_ = std::make_unique<Error>(error);
    exposure_.barrier_failure = {number, culprit,
                                 error.code() == Errc::timeout ? Errc::timeout : Errc::transport, lives};
  };
  const TimedWait timed(context_, reason, sender);
  std::optional<StallMonitor> monitor;
  const auto review = [&] {
    const Target& awaited = reach(lock, sender);
    if (awaited.peer->lost())
      return barrier_failure(awaited.peer->failure->with(awaited.fields()), sender, false);
    if (!monitor) {
      monitor.emplace(context_.runtime,
                      Wait{reason, "the other ranks", number, static_cast<std::uint16_t>(round)});
    }
    if (const auto expired = monitor->review(lock, context_, {&sender, 1})) {
      barrier_failure(expired->error, expired->culprit, expired->culprit_lives);
    }
  };
  engine().wait(
      lock, [&] { return arrived() || has_failed(); }, review);
  if (broken_) return;
  if (arrived()) {
    if ((come.free_barrier && come.arrivals == number) == (reason == WaitReason::close)) return;
    exposure_.barrier_failure = {number, sender, Errc::sync, true};
  }
  broken_ = std::make_unique<Error>(error_for(*exposure_.barrier_failure, *comm_, engine().streams()));
}

/// Those who wait for this rank in later rounds would otherwise wait for good, and blame it.
void Window::spread_failure() {
  for (Target* partner : partners_) {
    store(partner->append_sync(Opcode::barrier_failure), *exposure_.barrier_failure);
    partner->send();
  }
}

/// In place of the barrier, asks every rank until each has entered MPI_Win_free or has failed.
void Window::await_survivors(Lock& lock) {
  const progress::Watchdog& watchdog = engine().watchdog();
  const BarrierFailure barrier_failure = *exposure_.barrier_failure;
  std::vector<int> missing(comm_->size());
  std::iota(missing.begin(), missing.end(), 0);
  std::optional<StatusPoll> poll;
  Duration next_poll{};
  StallMonitor monitor(context_.runtime, {WaitReason::close, "the other ranks", exposure_.barriers});

  const auto settled = [&](int rank) {
    if (const StatusReply* reply = poll->reply(rank)) return reply->entered;
    progress::Peer& peer = *reach(lock, rank).peer;
    // Another rank has already waited out the timeout on it.
    if (rank == barrier_failure.culprit && !barrier_failure.culprit_lives && peer.liveness.unresponsive()) {
      engine().streams().on_failure(peer, *broken_);
    }
    return peer.failure.has_value();
  };
  engine().wait(
      lock, [&] { return missing.empty(); },
      [&] {
        if (!poll && watchdog.awake() >= next_poll)
          poll.emplace(context_.runtime, missing, StatusQuery{WaitReason::close});
        if (poll && poll->advance(lock, context_)) {
          std::erase_if(missing, settled);
          poll.reset();
          next_poll = watchdog.awake() + watchdog.patience() / 2;
        }
        if (const auto expired = monitor.review(lock, context_, missing)) {
          for (const int rank : std::exchange(missing, {})) {
            if (rank != context_.rank) engine().streams().on_failure(*reach(lock, rank).peer, expired->error);
          }
        }
      });
}

void Window::close() {
  if (closed_) return;
  require_no_access();
  if (exposed_) fail(Errc::sync, "the window is freed before the MPI_Win_wait for its MPI_Win_post");
  find_partners();
  note_name(context_);
  for (const std::lock_guard guard(connect_mutex_); const auto& connected : connected_) {
    if (connected->ipc) connected->ipc->unmap();
  }
  Lock lock = engine().lock();
  const auto lost = complete_all(lock, Completion::remote);
  if (lost && !lost->is_loss()) throw Error(*lost);
  enter_barrier();
  exposure_.closing = true;
  const auto broken = barrier(lock, WaitReason::close);
  if (broken) {
    await_survivors(lock);
    // A rank that was stopped may come back, and write to what it has mapped or has a key for.
    exposure_.shared_state->freed = true;
    shared_state_.abandon();
    memory_.abandon();
    if (shared_) shared_->abandon();
    if (gpu_memory_) abandon(gpu_memory_);
  }
  // Until its RMA endpoint is closed, a failed peer's write may still be arriving.
  if (progress::Network* network = comm_->network()) {
    engine().wait(
        lock, [&] { return !network->rma_endpoints().retiring(); }, [] {});
  }
  closed_ = true;
  set_epoch(Epoch::none);
  for (const Error* failure : {lost.get(), broken.get()}) {
    if (failure != nullptr && !failure->reported()) throw Error(*failure);
  }
}

}  // namespace transom::osc
