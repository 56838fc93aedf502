#include "osc/sync/pscw.h"

#include <algorithm>

#include "osc/sync/announce.h"

namespace transom::osc {

Pscw::~Pscw() {
  if (!tests_) return;
  const Lock lock = context_.engine().lock();
  tests_.reset();
}

void Pscw::start(std::span<const int> targets, Asserts asserts) {
  epochs_.require_no_access();
  targets_.recover();
  started_.clear();
  for (const int rank : targets) started_.push_back(&targets_.at(rank));
  for (Target* target : started_) target->sync.start(/*already_posted=*/asserts.no_check);
  epochs_.set_access(Epoch::start);
}

void Pscw::await_post(Lock& lock, Target& target) {
  if (target.sync.posted()) return;
  const std::optional<std::size_t> slot = context_.comm.slot_of(target.rank);
  std::uint64_t& posts = (*exposure_.posts)[target.rank];
  target.health.wait(lock, {WaitReason::post, "MPI_Win_post"}, [&] {
    if (target.sync.posted()) return true;  // Another thread has taken the post.
    if (take_announcement(context_, exposure_, target.rank, slot, LocalSlot::kPost)) ++posts;
    if (posts == 0) return false;
    --posts;
    target.sync.note_post();
    return true;
  });
}

void Pscw::complete() {
  if (epochs_.access() != Epoch::start) fail(Errc::sync, "no access epoch is open; MPI_Win_start is missing");
  epochs_.set_access(Epoch::none);
  context_.engine().poll_seldom();
  Lock lock = context_.engine().lock();
  std::unique_ptr<Error> first;
  for (Target* target : started_) {
    target->sync.complete();
    auto failure = capture_error([&] {
      // Also for a target that was not touched, or its post would open the next epoch too early.
      await_post(lock, *target);
      if (target->channel.dirty()) target->await_transfers(lock);
      if (target->own()) {
        exposure_.completed.push_back(context_.rank);
      } else {
        announce(*target, LocalSlot::kComplete, Opcode::complete);
      }
    });
    if (!first) first = std::move(failure);
  }
  // The announcement follows the operations, so only a dynamic window's nack is worth a round trip.
  auto failure = targets_.complete_all(
      lock, context_.flavor == Flavor::dynamic ? Completion::remote : Completion::local);
  if (first || failure) throw Error(first ? *first : *failure);
}

void Pscw::post(std::span<const int> origins, Asserts asserts) {
  epochs_.require_open();
  if (epochs_.exposed()) fail(Errc::sync, "an exposure epoch is already open; MPI_Win_wait is missing");
  if (epochs_.access() == Epoch::fence) epochs_.require_no_access();
  const std::span<const int> told = asserts.no_check ? std::span<const int>() : origins;
  for (const int rank : told) targets_.at(rank);  // Connecting needs the lock free, and may fail.

  const Lock lock = context_.engine().lock();
  if (epochs_.access() == Epoch::fence_idle) epochs_.set_access(Epoch::none);
  epochs_.set_exposed(true);
  tests_.reset();
  origins_.assign(origins.begin(), origins.end());
  for (const int rank : told) {
    if (rank == context_.rank) {
      ++(*exposure_.posts)[rank];
    } else {
      announce(*targets_.known(rank), LocalSlot::kPost, Opcode::post);
    }
  }
}

std::vector<int> Pscw::missing_origins() const {
  std::vector<int> completed = exposure_.completed;
  std::sort(completed.begin(), completed.end());
  std::vector<int> missing = origins_;
  std::erase_if(missing, [&](int rank) {
    // What has come from an origin that was given up may belong to an earlier epoch.
    const Target* origin = targets_.known(rank);
    if (origin_lost_ && origin != nullptr && origin->failed()) return false;
    return std::binary_search(completed.begin(), completed.end(), rank);
  });
  return missing;
}

bool Pscw::end_exposure_if_complete() {
  for (const int rank : origins_) {
    if (take_announcement(context_, exposure_, rank, context_.comm.slot_of(rank), LocalSlot::kComplete))
      exposure_.completed.push_back(rank);
  }
  if (exposure_.completed.size() < origins_.size()) return false;
  if (origin_lost_ && !missing_origins().empty()) return false;
  exposure_.completed.clear();
  epochs_.set_exposed(false);
  return true;
}

/// Ends the exposure epoch, and throws, if all the origins that are missing have failed.
void Pscw::end_exposure_if_hopeless(Lock& lock) {
  std::optional<Error> first;
  bool hopeless = true;
  for (const int rank : missing_origins()) {
    targets_.suspect(lock, rank);
    const std::optional<Error> failure = targets_.at(lock, rank).health.failure();
    hopeless &= failure.has_value();
    if (!first) first = failure;
  }
  if (!hopeless || !first) return;
  origin_lost_ = true;
  exposure_.completed.clear();
  epochs_.set_exposed(false);
  throw Error(*first);
}

void Pscw::wait() {
  epochs_.require_exposed();
  progress::Engine& engine = context_.engine();
  engine.poll_seldom();
  Lock lock = engine.lock();
  if (end_exposure_if_complete()) return;
  tests_.reset();
  const TimedWait timed(context_, WaitReason::complete, counters.enabled() ? missing_origins().front() : 0);
  std::optional<StallMonitor> monitor;
  const auto review = [&] {
    if (!monitor) monitor.emplace(context_.runtime, Wait{WaitReason::complete, "MPI_Win_complete"});
    if (const auto expired = monitor->review(lock, targets_, missing_origins())) {
      for (const int rank : missing_origins()) targets_.at(lock, rank).health.give_up(expired->error);
    }
    end_exposure_if_hopeless(lock);
  };
  engine.wait(
      lock, [this] { return end_exposure_if_complete(); }, review);
}

bool Pscw::test() {
  epochs_.require_exposed();
  progress::Engine& engine = context_.engine();
  engine.poll();
  engine.poll_seldom();
  Lock lock = engine.lock();
  engine.check();
  if (end_exposure_if_complete()) return true;
  if (const Time now = Clock::now(); now - last_tested_ > progress::intervals::kReviewGap) {
    // A program that tests only now and then is not waiting.
    if (now - std::exchange(last_tested_, now) > context_.runtime.settings().warn_after / 2) tests_.reset();
    if (!tests_) {
      tests_ = std::make_unique<StallMonitor>(
          context_.runtime,
          Wait{.reason = WaitReason::complete, .what = "MPI_Win_complete", .by_tests = true});
    }
    tests_->review(lock, targets_, missing_origins());
    end_exposure_if_hopeless(lock);
  }
  return false;
}

}  // namespace transom::osc
