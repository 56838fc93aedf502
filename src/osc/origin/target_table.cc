#include "osc/origin/target_table.h"

#include <algorithm>

namespace transom::osc {

Target& TargetTable::connect(int rank) {
  TRANSOM_ASSERT(engine_unlocked());
  require_rank(rank);
  // Outside the mutex: note_name may call the host MPI, which must not hold up calls on other targets.
  note_name(context_);
  const bool needs_peer =
      rank != context_.rank || context_.provider_atomics != nullptr || context_.provider_locks;
  progress::Peer* peer = needs_peer ? &context_.comm.connect(rank) : nullptr;
  const std::lock_guard guard(connect_mutex_);
  if (Target* found = known(rank)) return *found;

  const auto target =
      std::make_shared<Target>(Target::Table{*this, dirty_, any_recoverable_}, rank, parts_.of(rank), peer);
  if (context_.provider_locks) target->paths.lock_method = LockMethod::provider;
  if (target->own() || parts_.gathered()) resolve(*target);

  const Lock lock = context_.engine().lock();
  connected_.push_back(target);
  target->channel.open();
  targets_[rank].store(target.get(), std::memory_order_release);
  return *target;
}

Target& TargetTable::at(Lock& lock, int rank) {
  if (Target* found = known(rank)) return *found;
  const Unlocked unlocked(lock);
  return connect(rank);
}

RankLookup::Entry TargetTable::find(Lock& lock, int rank) {
  const Target& target = at(lock, rank);
  return {target.channel.peer, target.part.window};
}

void TargetTable::withdraw() noexcept {
  for (const auto& target : connected_) {
    target->channel.close();
    context_.runtime.lazy_locks().forget(*target);
    if (target->paths.key) context_.comm.network()->registry().note_closed(target->part.key);
  }
}

bool TargetTable::any_locked() const noexcept {
  TRANSOM_ASSERT(engine_unlocked());
  const std::lock_guard guard(connect_mutex_);
  return std::ranges::any_of(connected_, [](const auto& target) { return target->sync.locked(); });
}

void TargetTable::unmap_gpu_memory() {
  TRANSOM_ASSERT(engine_unlocked());
  const std::lock_guard guard(connect_mutex_);
  for (const auto& target : connected_) {
    if (target->paths.ipc) target->paths.ipc->unmap();
  }
}

std::unique_ptr<Error> TargetTable::complete_all(Lock& lock, Completion completion) {
  // Every target is asked before any is waited for.
  std::vector<std::pair<Target*, FlushPoint>> points;
  for (const DirtyList::Entry* entry : dirty_.entries()) {
    Target* target = targets_[entry->rank].load(std::memory_order_relaxed);
    Channel& channel = target->channel;
    const FlushPoint point = channel.flush_point(completion);
    if (completion == Completion::local) {
      channel.note_local_completion(channel.issued());
      if (channel.reached(point) && !channel.replies.errors.any() && !channel.failed()) continue;
    }
    channel.request_ack(point);
    points.emplace_back(target, point);
  }
  std::unique_ptr<Error> first;
  for (const auto& entry : points) {
    auto failure = capture_error([&] { entry.first->await(lock, entry.second); });
    if (!first) first = std::move(failure);
  }
  return first;
}

void TargetTable::recover_all() {
  const Lock lock = context_.engine().lock();
  any_recoverable_.store(false, std::memory_order_relaxed);
  for (const auto& target : connected_) target->health.recover();
}

}  // namespace transom::osc
