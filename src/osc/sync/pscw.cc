// Active-target synchronisation: fence, and post, start, complete and wait.

#include <algorithm>

#include "osc/window.h"

namespace transom::osc {

/// Tells the target of a call: by a store if it is a local peer, unless the word must follow operations.
void Window::announce(Target& target, LocalSlot::Call call, Opcode opcode, std::uint8_t detail) {
  if (target.slot != nullptr && opcode != Opcode::free_barrier &&
      (call == LocalSlot::kPost || !target.dirty()) && !target.failed()) {
    return target.slot->announce(call);
  }
  target.append_sync(opcode, detail);
  target.send();
}

bool Window::take_announcement(int rank, std::optional<std::size_t> slot, LocalSlot::Call call) {
  if (!slot) return false;
  exposure_.taken.resize(exposure_.slots.size());
  if (!exposure_.slots[*slot].take(call, exposure_.taken[*slot][call])) return false;
  // A rank that has been given up may come back, but what was sent to it is lost.
  const progress::Peer* sender = engine().streams().find(comm_->proc(rank).id);
  return sender == nullptr || !sender->failure;
}

/// With no third rank to wait for, the barrier's record can follow the operations in their frame, and
/// the fence takes half a round trip. The next epoch's frames follow them too.
std::unique_ptr<Error> Window::fence_pair(Lock& lock, Target& other) {
  // Transfers are not ordered against frames. With the provider's atomics, this rank has some on itself.
  auto lost = capture_error([&] {
    other.await_transfers(lock);
    if (provider_atomics_ != nullptr) reach(lock, context_.rank).await_transfers(lock);
  });
  const FlushPoint reads = other.flush_point(Completion::local);
  auto broken = barrier(lock, WaitReason::fence);
  other.order_direct_access(other.peer->open_number - 1);
  // Also after a timeout, or the data would come when the program has its buffers back.
  auto unread = capture_error([&] {
    other.request_ack(reads);
    other.await(lock, reads);
  });
  return std::move(lost ? lost : broken ? broken : unread);
}

void Window::fence(Asserts asserts) {
  if (epoch() != Epoch::fence) require_no_access();
  if (exposed_) fail(Errc::sync, "an exposure epoch is still open; MPI_Win_wait is missing");
  find_partners();
  set_epoch(asserts.no_succeed ? Epoch::none : Epoch::fence_idle);

  Lock lock = engine().lock();
  enter_barrier();
  std::unique_ptr<Error> failure;
  // A dynamic window's target may refuse an operation, and this fence must report that. Loads and
  // stores on a shared window cannot be held back until the frames have arrived.
  if (comm_->size() == 2 && flavor_ != Flavor::dynamic && !shared_) {
    failure = fence_pair(lock, *partners_.front());
  } else {
    failure = complete_all(lock, Completion::remote);
    // Needed even with nothing to complete: a peer's next get must see our earlier stores.
    auto broken = barrier(lock, WaitReason::fence);
    if (!failure) failure = std::move(broken);
  }
  lock.unlock();
  recover_targets();
  engine().poll_seldom();  // The rank that comes last never waits.
  if (failure) throw Error(*failure);
}

void Window::post(std::span<const int> origins, Asserts asserts) {
  require_open();
  if (exposed_) fail(Errc::sync, "an exposure epoch is already open; MPI_Win_wait is missing");
  if (epoch() == Epoch::fence) require_no_access();
  const std::span<const int> told = asserts.no_check ? std::span<const int>() : origins;
  for (const int rank : told) target(rank);  // A first contact needs the lock free, and may fail.

  const Lock lock = engine().lock();
  if (epoch() == Epoch::fence_idle) set_epoch(Epoch::none);
  exposed_ = true;
  origins_.assign(origins.begin(), origins.end());
  for (const int rank : told) {
    if (target(rank).own()) {
      ++exposure_.posts[rank];
    } else {
      announce(target(rank), LocalSlot::kPost, Opcode::post);
    }
  }
}

void Window::start(std::span<const int> targets, Asserts asserts) {
  require_no_access();
  recover_targets();
  started_.clear();
  for (const int rank : targets) started_.push_back(&target(rank));
  for (Target* target : started_) {
    target->started.store(true, std::memory_order_relaxed);
    target->posted.store(asserts.no_check, std::memory_order_relaxed);
  }
  set_epoch(Epoch::start);
}

void Window::await_post(Lock& lock, Target& target) {
  if (target.posted.load(std::memory_order_relaxed)) return;
  const std::optional<std::size_t> slot = comm_->slot_of(target.rank);
  std::uint64_t& posts = exposure_.posts[target.rank];
  target.wait(lock, {WaitReason::post, "MPI_Win_post"}, [&] {
    if (target.posted.load(std::memory_order_relaxed)) return true;
    if (take_announcement(target.rank, slot, LocalSlot::kPost)) ++posts;
    if (posts == 0) return false;
    --posts;
    target.posted.store(true, std::memory_order_release);
    return true;
  });
}

void Window::complete() {
  if (epoch() != Epoch::start) fail(Errc::sync, "no access epoch is open; MPI_Win_start is missing");
  set_epoch(Epoch::none);
  engine().poll_seldom();
  Lock lock = engine().lock();
  std::unique_ptr<Error> first;
  for (Target* target : started_) {
    target->started.store(false, std::memory_order_relaxed);
    auto failure = capture_error([&] {
      // Also for a target that was not touched, or its post would open our next epoch too early.
      await_post(lock, *target);
      if (target->dirty()) target->await_transfers(lock);
      if (target->own()) {
        exposure_.completed.push_back(context_.rank);
      } else {
        announce(*target, LocalSlot::kComplete, Opcode::complete);
      }
    });
    if (!first) first = std::move(failure);
  }
  // The notice follows the operations, so only a refusal by a dynamic window is worth a round trip.
  auto failure = complete_all(lock, flavor_ == Flavor::dynamic ? Completion::remote : Completion::local);
  if (first || failure) throw Error(first ? *first : *failure);
}

std::vector<int> Window::missing_origins() const {
  std::vector<int> completed = exposure_.completed;
  std::sort(completed.begin(), completed.end());
  std::vector<int> missing = origins_;
  std::erase_if(missing, [&](int rank) {
    // What has come from an origin that was given up may belong to an earlier epoch.
    const Target* origin = known(rank);
    if (origin_lost_ && origin != nullptr && origin->failed()) return false;
    return std::binary_search(completed.begin(), completed.end(), rank);
  });
  return missing;
}

/// Closes the exposure epoch if all of its origins have completed.
bool Window::exposure_complete() {
  for (const int rank : origins_) {
    if (take_announcement(rank, comm_->slot_of(rank), LocalSlot::kComplete))
      exposure_.completed.push_back(rank);
  }
  if (exposure_.completed.size() < origins_.size()) return false;
  if (origin_lost_ && !missing_origins().empty()) return false;
  exposure_.completed.clear();
  exposed_ = false;
  return true;
}

/// Closes it, and throws, if only origins that have failed are missing.
void Window::end_exposure_if_hopeless(Lock& lock) {
  std::optional<Error> first;
  bool hopeless = true;
  for (const int rank : missing_origins()) {
    const Target& origin = reach(lock, rank);
    origin.suspect();
    const std::optional<Error> failure = origin.failure();
    hopeless &= failure.has_value();
    if (!first) first = failure;
  }
  if (!hopeless || !first) return;
  origin_lost_ = true;
  exposure_.completed.clear();
  exposed_ = false;
  throw Error(*first);
}

void Window::wait() {
  if (!exposed_) fail(Errc::sync, "no exposure epoch is open; MPI_Win_post is missing");
  engine().poll_seldom();
  Lock lock = engine().lock();
  if (exposure_complete()) return;
  const TimedWait timed(context_, WaitReason::complete, counters.enabled() ? missing_origins().front() : 0);
  std::optional<StallMonitor> monitor;
  engine().wait(
      lock, [this] { return exposure_complete(); },
      [&] {
        if (!monitor) monitor.emplace(context_.runtime, Wait{WaitReason::complete, "MPI_Win_complete"});
        if (const auto expired = monitor->review(lock, context_, missing_origins())) {
          for (const int rank : missing_origins()) reach(lock, rank).give_up(expired->error);
        }
        end_exposure_if_hopeless(lock);
      });
}

bool Window::test() {
  if (!exposed_) fail(Errc::sync, "no exposure epoch is open; MPI_Win_post is missing");
  engine().poll();
  engine().poll_seldom();
  Lock lock = engine().lock();
  engine().check();
  if (exposure_complete()) return true;
  if (const Time now = Clock::now(); now - last_tested_ > progress::Pacer::kReviewGap) {
    last_tested_ = now;
    end_exposure_if_hopeless(lock);
  }
  return false;
}

}  // namespace transom::osc
