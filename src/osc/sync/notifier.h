// Notified RMA.
//
//   origin -> target  ask_counters  before the first notification, unless all ranks promise to have as many
//   origin -> target  notify        behind the operation's records, in their frame, which leaves at once
//
// A local peer's counters are mapped, and the origin adds to them itself unless records are on their way.
#pragma once

#include <list>

#include "osc/origin/request.h"
#include "osc/sync/barrier.h"
#include "osc/sync/epoch_state.h"

namespace transom::osc {

/// Owns what an origin knows of its targets' counters; a rank's own are in the Exposure. Thread-safe, as far
/// as MPI's calls are. The methods need the engine's lock free.
class Notifier {
 public:
  /// A notification that has passed its checks.
  struct Pending {
    Target& target;
    NotificationCounter* mapped;
    std::uint64_t index;
    std::uint32_t errors;  ///< DeferredErrors::count, before the operation.
  };

  Notifier(const WindowContext& context, Exposure& exposure, TargetTable& targets, EpochState& epochs,
           Barrier& barrier) noexcept
      : context_(context), exposure_(exposure), targets_(targets), epochs_(epochs), barrier_(barrier) {}

  /// Collective.
  void replace_counters(std::size_t count, bool same_everywhere);
  /// Ends the requests that wait for them. Needs the engine's lock.
  void retire_counters() noexcept {
    if (exposure_.counters) exposure_.counters->retired = true;
  }

  [[nodiscard]] bool has_counters() const noexcept { return exposure_.counters != nullptr; }
  int count_of(int rank) { return static_cast<int>(counters_of(targets_.at(rank)).count); }

  /// Before the operation.
  Pending prepare(int rank, int index) {
    Target& target = targets_.at(rank);
    const TargetCounters& known = counters_of(target);
    if (static_cast<std::uint64_t>(index) >= known.count) [[unlikely]]
      fail(Errc::notification, "rank ", rank, " has ", known.count, " counters, and none with the index ",
           index);
    // On a NIC, a small operation then joins a frame, and travels with its notification.
    if (target.paths.by_nic) target.channel.burst.store(target.paths.traits.burst, std::memory_order_relaxed);
    return {target, known.mapped, static_cast<std::uint64_t>(index), target.channel.replies.errors.count()};
  }
  /// After the operation has been issued.
  void send(const Pending& pending, bool reads) {
    epochs_.note_operation();
    const Channel& channel = pending.target.channel;
    if (pending.mapped == nullptr || channel.dirty() || channel.replies.errors.count() != pending.errors)
      return send_behind(pending, reads);
    pending.mapped[pending.index].fetch_add(1);
    counters.add(Counter::notifications);
  }

  // This rank's own counters.

  std::int64_t value(int index) {
    const NotificationCounter& counter = own(index);
    if (counters.hooked()) [[unlikely]]
      record_sync(context_, bytes_of(counter));
    context_.engine().poll_for_write();
    return counter.load(std::memory_order_acquire);
  }
  std::int64_t exchange(int index, std::int64_t fresh);
  Request threshold(int index, std::int64_t value);

 private:
  NotificationCounter& own(int index) const {
    const std::size_t count = exposure_.counters ? exposure_.counters->values.size() : 0;
    if (static_cast<std::size_t>(index) >= count) [[unlikely]]
      fail(Errc::notification, "this rank has ", count, " counters, and none with the index ", index);
    return exposure_.counters->values[index];
  }
  const TargetCounters& counters_of(Target& target) {
    const TargetCounters* known = target.paths.counters.load(std::memory_order_acquire);
    return known != nullptr ? *known : look_up(target);
  }
  const TargetCounters& look_up(Target& target);
  void send_behind(const Pending& pending, bool reads);
  void synchronize(Lock& lock);

  struct Known {
    bool same_everywhere = false;
    std::list<TargetCounters> all;
  };

  const WindowContext& context_;
  Exposure& exposure_;
  TargetTable& targets_;
  EpochState& epochs_;
  Barrier& barrier_;
  OnDemand<Known> known_;  ///< Guarded by the engine's lock.
};

}  // namespace transom::osc
