#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "osc/memory/parts.h"
#include "osc/memory/window_memory.h"
#include "osc/origin/target.h"
#include "osc/origin/target_array.h"

namespace transom::osc {

/// Owns the Targets of one window, and what is known of each rank's Part. A rank is connected when it is
/// first used, and resolved when its memory is first needed, so neither costs anything for ranks that this
/// one never talks to. Thread-safe. Methods need the engine's lock free, unless they have a `Lock&` or say
/// otherwise.
class TargetTable final : public RankLookup {
 public:
  TargetTable(WindowContext& context, WindowMemory& memory) noexcept : context_(context), memory_(memory) {}

  // The two steps of creation. The second is collective, and throws on all ranks if any brings a `failure`.
  void reserve() { targets_ = TargetArray(context_.comm.size()); }
  void exchange_parts(const Communicator& communicator, const Part& own,
                      const std::unique_ptr<Error>& failure, bool gather) {
    parts_ = Parts(communicator, own, failure, gather, context_.comm.table_keeper());
  }
  /// Drops all that the process knows of the targets. Needs the engine's lock.
  void withdraw() noexcept;

  /// Null if there is no such rank, or it has not been connected. The engine's lock may be held or free.
  [[nodiscard]] Target* known(int rank) const noexcept {
    return static_cast<std::size_t>(rank) < targets_.size() ? targets_[rank].load(std::memory_order_acquire)
                                                            : nullptr;
  }
  /// Throws if there is no such rank. The engine's lock may be held only if the rank is `known`.
  Target& at(int rank) {
    Target* found = known(rank);
    return found != nullptr ? *found : connect(rank);
  }
  Target& at(Lock& lock, int rank);
  void require_rank(int rank) const {
    if (static_cast<std::size_t>(rank) >= targets_.size()) [[unlikely]]
      fail(Errc::rank, "there is no rank ", rank, " in a window of ", context_.comm.size());
  }

  void require_resolved(Target& target) {
    if (!target.paths.resolved.load(std::memory_order_acquire)) [[unlikely]]
      ask_for_part(target);
  }
  /// Null unless the parts were gathered at creation.
  [[nodiscard]] const Part* gathered_part(int rank) { return parts_.gathered() ? &parts_.of(rank) : nullptr; }

  /// Calls `visit` with each connected target, in rank order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const TargetArray::Entry& entry : targets_) {
      if (Target* target = entry.load(std::memory_order_acquire)) visit(*target);
    }
  }
  [[nodiscard]] bool any_locked() const noexcept;
  /// Unmaps the local peers' GPU memory, which must come before they free it.
  void unmap_gpu_memory();

  /// False if no target has anything to complete.
  [[nodiscard]] bool any_dirty() const noexcept { return dirty_.any(); }
  /// Completes all dirty targets, and returns the first error.
  std::unique_ptr<Error> complete_all(Lock& lock, Completion completion);
  /// Between epochs; see TargetHealth::recover.
  void recover() {
    if (any_recoverable_.load(std::memory_order_relaxed)) [[unlikely]]
      recover_all();
  }

  [[nodiscard]] const WindowContext& context() const noexcept override { return context_; }
  Entry find(Lock& lock, int rank) override;
  Fields fields(Lock& lock, int rank) override { return at(lock, rank).health.fields(); }

 private:
  // target_table.cc
  Target& connect(int rank);
  void recover_all();

  // resolve.cc
  void ask_for_part(Target& target);
  void resolve(Target& target);
  void map_local_peer(Target& target, mr::LocalPeer& local_peer);

  TargetArray targets_;
  WindowContext& context_;
  WindowMemory& memory_;
  DirtyList dirty_;
  std::atomic<bool> any_recoverable_{false};
  /// Taken before the engine's lock. Guards the next two. `connected_` changes only under both
  /// locks, so either lets a thread read it.
  mutable std::mutex connect_mutex_;
  Parts parts_;
  std::vector<std::shared_ptr<Target>> connected_;
};

}  // namespace transom::osc
