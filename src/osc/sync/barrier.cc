// The barrier of MPI_Win_fence and MPI_Win_free, and what is left of it once a rank is lost.

#include <numeric>

#include "osc/window.h"

namespace transom::osc {
namespace {

Error error_for(const Breach& breach, const Team& team, const progress::Streams& streams) {
  const progress::Card& card = team.card(breach.culprit);
  if (breach.code == Errc::sync) {
    return {Errc::sync, "some ranks are in MPI_Win_fence and others in MPI_Win_free", card.fields()};
  }
  // One loss, one line.
  if (const progress::Peer* known = streams.find(card.id); known != nullptr && known->failure)
    return *known->failure;
  const char* fate = breach.code == Errc::transport ? " has died or its connection broke"
                     : breach.culprit_lives ? " did not make this call in time; see TRANSOM_SYNC_TIMEOUT"
                                            : " is stopped or cut off; see TRANSOM_PEER_TIMEOUT";
  return {breach.code, concat("another rank has found that rank ", card.world_rank, fate),
          card.fields().add("provider", team.provider()).add("status", "relayed")};
}

/// Keeps it from ever being freed.
void abandon(const mr::GpuMemory& memory) { std::ignore = new mr::GpuMemory(memory); }

}  // namespace

void Window::find_partners() {
  if (!partners_.empty()) return;
  std::vector<Target*> partners;
  const std::int64_t size = team_->size();
  for (std::int64_t step = 1; step < size; step *= 2) {
    partners.push_back(&target(static_cast<int>((origin_.rank + step) % size)));
  }
  partners_ = std::move(partners);
}

void Window::enter_barrier() noexcept {
  ++exposure_.barriers;
  exposure_.rounds_sent = 0;
}

/// A dissemination barrier. Each round has one sender, so counting its arrivals tells barriers apart.
std::unique_ptr<Error> Window::barrier(Lock& lock, Subject subject) {
  for (std::size_t round = 0; round < partners_.size() && !broken_; ++round) {
    announce(*partners_[round], Seat::kBarrier, subject == Subject::close ? Kind::farewell : Kind::barrier,
             static_cast<std::uint8_t>(round));
    ++exposure_.rounds_sent;
    await_round(lock, subject, round);
    if (broken_) spread_breach();
  }
  return broken_ ? std::make_unique<Error>(*broken_) : nullptr;
}

/// Returns when the round's signal has come, or with `broken_` set.
void Window::await_round(Lock& lock, Subject subject, std::size_t round) {
  const std::uint64_t number = exposure_.barriers;
  const int sender =
      static_cast<int>((origin_.rank - (std::int64_t{1} << round) + team_->size()) % team_->size());
  Exposure::Round& come = exposure_.rounds[round];
  const auto arrived = [&, seat = team_->seat_of(sender)] {
    while (take_announcement(sender, seat, Seat::kBarrier)) ++come.arrivals;
    return come.arrivals >= number;
  };
  const auto breached = [&] { return exposure_.breach && exposure_.breach->barrier <= number; };
  const auto breach = [&](const Error& error, int culprit, bool lives) {
    if (arrived() || breached()) return;
    broken_ = std::make_unique<Error>(error);
    exposure_.breach = {number, culprit, error.code() == Errc::timeout ? Errc::timeout : Errc::transport,
                        lives};
  };
  const TimedWait timed(origin_, subject, sender);
  std::optional<Vigil> vigil;
  const auto review = [&] {
    const Target& awaited = reach(lock, sender);
    if (awaited.peer->lost()) return breach(awaited.peer->failure->with(awaited.fields()), sender, false);
    if (!vigil) {
      vigil.emplace(origin_.runtime,
                    Wait{subject, "the other ranks", number, static_cast<std::uint16_t>(round)});
    }
    if (const auto verdict = vigil->review(lock, origin_, {&sender, 1})) {
      breach(verdict->error, verdict->culprit, verdict->culprit_lives);
    }
  };
  engine().wait(
      lock, [&] { return arrived() || breached(); }, review);
  if (broken_) return;
  if (arrived()) {
    if ((come.farewell && come.arrivals == number) == (subject == Subject::close)) return;
    exposure_.breach = {number, sender, Errc::sync, true};
  }
  broken_ = std::make_unique<Error>(error_for(*exposure_.breach, *team_, engine().streams()));
}

/// Those who wait for this rank in later rounds would otherwise wait for good, and blame it.
void Window::spread_breach() {
  for (Target* partner : partners_) {
    store(partner->signal(Kind::breach), *exposure_.breach);
    partner->send();
  }
}

/// In place of the barrier, asks every rank until each has entered MPI_Win_free or has failed.
void Window::await_survivors(Lock& lock) {
  const progress::Watchdog& watchdog = engine().watchdog();
  const Breach breach = *exposure_.breach;
  std::vector<int> missing(team_->size());
  std::iota(missing.begin(), missing.end(), 0);
  std::optional<RollCall> call;
  Duration next_call{};
  Vigil vigil(origin_.runtime, {Subject::close, "the other ranks", exposure_.barriers});

  const auto settled = [&](int rank) {
    if (const Finding* finding = call->finding(rank)) return finding->entered;
    progress::Peer& peer = *reach(lock, rank).peer;
    // Another rank has already waited out the timeout on it.
    if (rank == breach.culprit && !breach.culprit_lives && peer.vitals.unresponsive()) {
      engine().streams().on_failure(peer, *broken_);
    }
    return peer.failure.has_value();
  };
  engine().wait(
      lock, [&] { return missing.empty(); },
      [&] {
        if (!call && watchdog.awake() >= next_call)
          call.emplace(origin_.runtime, missing, Inquiry{Subject::close});
        if (call && call->advance(lock, origin_)) {
          std::erase_if(missing, settled);
          call.reset();
          next_call = watchdog.awake() + watchdog.patience() / 2;
        }
        if (const auto verdict = vigil.review(lock, origin_, missing)) {
          for (const int rank : std::exchange(missing, {})) {
            if (rank != origin_.rank) engine().streams().on_failure(*reach(lock, rank).peer, verdict->error);
          }
        }
      });
}

void Window::close() {
  if (closed_) return;
  require_no_access();
  if (exposed_) fail(Errc::sync, "the window is freed before the MPI_Win_wait for its MPI_Win_post");
  find_partners();
  note_name(origin_);
  for (const std::lock_guard guard(contact_mutex_); const auto& contacted : contacted_) {
    if (contacted->import) contacted->import->unmap();
  }
  Lock lock = engine().lock();
  const auto lost = complete_all(lock, Completion::remote);
  if (lost && !lost->is_loss()) throw Error(*lost);
  enter_barrier();
  exposure_.closing = true;
  const auto broken = barrier(lock, Subject::close);
  if (broken) {
    await_survivors(lock);
    // A rank that was stopped may come back, and write to what it has mapped or has a key for.
    exposure_.control->freed = true;
    control_.abandon();
    memory_.abandon();
    if (shared_) shared_->abandon();
    if (gpu_memory_) abandon(gpu_memory_);
  }
  // Until its lane is closed, a failed peer's write may still be arriving.
  if (progress::Network* network = team_->network()) {
    engine().wait(
        lock, [&] { return !network->lanes().retiring(); }, [] {});
  }
  closed_ = true;
  set_epoch(Epoch::none);
  for (const Error* failure : {lost.get(), broken.get()}) {
    if (failure != nullptr && !failure->reported()) throw Error(*failure);
  }
}

}  // namespace transom::osc
