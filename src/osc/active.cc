// Active-target synchronisation: fence, and post, start, complete and wait.

#include "osc/window.h"

namespace transom::osc {

const std::vector<Target*>& Window::barrier_partners() {
  if (partners_.empty()) {
    std::vector<Target*> partners;
    const std::int64_t size = team_->size();
    for (std::int64_t step = 1; step < size; step *= 2) {
      partners.push_back(&target(static_cast<int>((origin_.rank + step) % size)));
    }
    partners_ = std::move(partners);
  }
  return partners_;
}

/// A dissemination barrier. Each round has one sender, so counting its arrivals tells barriers apart.
void Window::barrier(Lock& lock, std::span<Target* const> partners) {
  ++barriers_;
  for (std::size_t round = 0; round < partners.size(); ++round) {
    partners[round]->signal(Kind::barrier, static_cast<std::uint8_t>(round));
    partners[round]->send();
    // With two ranks it is clear who is missing, and their failure ends the wait.
    const progress::Peer* awaited = team_->size() == 2 ? partners[round]->peer : nullptr;
    engine().wait(lock, {"other ranks to make this call", awaited, origin_.name},
                  [&] { return exposure_.barriers[round] >= barriers_; });
  }
}

/// With no third rank to wait for, the barrier's record can follow the operations in their frame, and
/// the fence takes half a round trip. The next epoch's frames follow them too.
std::unique_ptr<Error> Window::fence_pair(Lock& lock, Target& other) {
  // Transfers are not ordered against frames. With the provider's atomics, this rank has some on itself.
  for (std::size_t i = 0; i < origin_.dirty.size(); ++i) origin_.dirty[i]->await_transfers(lock);
  const Receipt reads = other.receipt(Completion::local);
  barrier(lock, partners_);
  other.order_bypass();
  return attempt([&] {
    other.solicit(reads);
    other.await(lock, reads);
  });
}

void Window::fence(Asserts asserts) {
  if (epoch() != Epoch::fence) require_no_access();
  if (exposed_) fail(Errc::sync, "an exposure epoch is still open; MPI_Win_wait is missing");
  const std::vector<Target*>& partners = barrier_partners();
  set_epoch(asserts.no_succeed ? Epoch::none : Epoch::fence_idle);

  Lock lock = engine().lock();
  std::unique_ptr<Error> failure;
  // A dynamic window's target may refuse an operation, and this fence must report that. Loads and
  // stores on a shared window cannot be held back until the frames have arrived.
  if (team_->size() == 2 && flavor_ != Flavor::dynamic && !shared_) {
    failure = fence_pair(lock, *partners.front());
  } else {
    failure = complete_all(lock, Completion::remote);
    // Needed even with nothing to complete: a peer's next get must see our earlier stores.
    barrier(lock, partners);
  }
  if (failure) throw Error(*failure);
}

void Window::post(std::span<const int> origins, Asserts asserts) {
  if (exposed_) fail(Errc::sync, "an exposure epoch is already open; MPI_Win_wait is missing");
  if (epoch() == Epoch::fence) require_no_access();
  std::vector<Target*> told;
  if (!asserts.no_check) {
    for (const int rank : origins) told.push_back(&target(rank));
  }

  const Lock lock = engine().lock();
  if (epoch() == Epoch::fence_idle) set_epoch(Epoch::none);
  exposed_ = true;
  completes_expected_ += origins.size();
  for (Target* origin : told) {
    if (origin->rank == origin_.rank) {
      ++exposure_.posts[origin_.rank];
    } else {
      origin->signal(Kind::post);
      origin->send();
    }
  }
}

void Window::start(std::span<const int> targets, Asserts asserts) {
  require_no_access();
  started_.clear();
  for (const int rank : targets) started_.push_back(&target(rank));
  for (Target* target : started_) {
    target->started.store(true, std::memory_order_relaxed);
    target->posted.store(asserts.no_check, std::memory_order_relaxed);
  }
  set_epoch(Epoch::start);
}

void Window::await_post(Lock& lock, Target& target) {
  target.wait(lock, "MPI_Win_post", [&] {
    if (target.posted.load(std::memory_order_relaxed)) return true;
    std::uint64_t& posts = exposure_.posts[target.rank];
    if (posts == 0) return false;
    --posts;
    target.posted.store(true, std::memory_order_release);
    return true;
  });
}

void Window::complete() {
  if (epoch() != Epoch::start) fail(Errc::sync, "no access epoch is open; MPI_Win_start is missing");
  set_epoch(Epoch::none);
  Lock lock = engine().lock();
  std::unique_ptr<Error> first;
  for (Target* target : started_) {
    target->started.store(false, std::memory_order_relaxed);
    auto failure = attempt([&] {
      // Also for a target that was not touched, or its post would open our next epoch too early.
      await_post(lock, *target);
      if (target->dirty()) target->await_transfers(lock);
      if (target->rank == origin_.rank) {
        ++exposure_.completes;
      } else {
        target->signal(Kind::complete);
        target->send();
      }
    });
    if (!first) first = std::move(failure);
  }
  // The notice follows the operations, so only a refusal by a dynamic window is worth a round trip.
  auto failure = complete_all(lock, flavor_ == Flavor::dynamic ? Completion::remote : Completion::local);
  if (first || failure) throw Error(first ? *first : *failure);
}

/// Closes the exposure epoch if all of its origins have completed.
bool Window::exposure_complete() {
  if (exposure_.completes < completes_expected_) return false;
  exposed_ = false;
  return true;
}

void Window::wait() {
  if (!exposed_) fail(Errc::sync, "no exposure epoch is open; MPI_Win_post is missing");
  Lock lock = engine().lock();
  engine().wait(lock, {"MPI_Win_complete", nullptr, origin_.name}, [this] { return exposure_complete(); });
}

bool Window::test() {
  if (!exposed_) fail(Errc::sync, "no exposure epoch is open; MPI_Win_post is missing");
  engine().poll();
  engine().nudge();
  const Lock lock = engine().lock();
  return exposure_complete();
}

}  // namespace transom::osc
