#pragma once

#include <span>
#include <string>
#include <vector>

#include "osc/context/barrier_plan.h"
#include "osc/context/rank_table.h"
#include "osc/context/runtime.h"

namespace transom::osc {

/// The processes of one communicator, and how to reach each. It is made with the communicator's
/// first window and shared by the later ones. Immutable.
///
/// Beyond TRANSOM_GATHER_LIMIT ranks, what grows with their number is kept once for each node.
class CommContext {
 public:
  /// Collective. Starts what the ranks need: ranks that all share a node never open the provider.
  CommContext(Runtime& runtime, const Communicator& communicator);
  /// Takes the constructor's place on a rank that has no runtime, so that the others fail too. Throws
  /// `failure`.
  static void refuse(const Communicator& communicator, const std::unique_ptr<Error>& failure);

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(procs_.size()); }
  [[nodiscard]] const progress::ProcInfo& proc(int rank) const noexcept { return procs_[rank]; }
  [[nodiscard]] std::span<const progress::ProcInfo> procs() const noexcept { return procs_; }
  /// Names the communicator, alike on all its ranks. It is odd.
  [[nodiscard]] std::uint64_t fingerprint() const noexcept { return fingerprint_ | 1; }
  /// The same for its next window.
  [[nodiscard]] std::uint64_t name_window() const noexcept { return fingerprint() + (++windows_ << 40); }
  /// How many of the communicator's ranks this node has, and which of them this one is.
  [[nodiscard]] std::size_t slots() const noexcept { return local_ranks_.size(); }
  [[nodiscard]] std::size_t slot() const noexcept { return slot_; }
  /// See RankTable.
  [[nodiscard]] std::optional<int> table_keeper() const noexcept;
  /// Nothing for a rank of another node.
  [[nodiscard]] std::optional<std::size_t> slot_of(int rank) const noexcept;

  /// True if some two ranks have only the provider between them.
  [[nodiscard]] bool spans_nodes() const noexcept { return spans_nodes_; }
  [[nodiscard]] bool has_local_peers() const noexcept { return has_local_peers_; }
  /// See Parts.
  [[nodiscard]] bool gathers_parts() const noexcept { return gathers_parts_; }
  [[nodiscard]] const BarrierPlan& barrier_plan() const noexcept { return barrier_plan_; }
  /// See handlers/global_lock_server.h.
  [[nodiscard]] bool has_global_lock() const noexcept { return has_global_lock_; }
  /// Null if no rank needs the provider.
  [[nodiscard]] progress::Network* network() const noexcept { return network_; }
  /// The provider's name, or "local". Valid as long as the Runtime.
  [[nodiscard]] const char* provider() const noexcept;

  /// The stream to `rank`. The engine's lock must be free.
  progress::Peer& connect(int rank) const;

 private:
  /// What the ranks say of their nodes.
  struct Survey {
    bool all_have_networks = true;
    int nodes = 0;
    int node_index = 0;  ///< Of this rank's.
  };

  [[nodiscard]] int first_on_node() const noexcept { return local_ranks_.front(); }
  bool exchange_procs(const Communicator& communicator);
  [[nodiscard]] fabric::LocalRanks describe_local_ranks() const;
  Survey exchange_needs(const Communicator& communicator, fabric::Locality& locality);
  void plan_barrier(const Communicator& communicator, const Survey& survey);
  void exchange_addresses(const Communicator& communicator, std::unique_ptr<progress::Network> opened);

  Runtime& runtime_;
  int rank_;
  std::uint64_t fingerprint_ = 0;
  mutable std::atomic<std::uint64_t> windows_{0};
  std::vector<int> local_ranks_;
  std::size_t slot_ = 0;
  bool spans_nodes_ = false;
  bool has_local_peers_ = false;
  bool gathers_parts_ = false;
  progress::Network* network_ = nullptr;
  bool has_global_lock_ = false;
  RankTable proc_table_;
  std::span<const progress::ProcInfo> procs_;
  RankTable names_;  ///< Each rank's address, padded to the longest.
  BarrierPlan barrier_plan_;
};

}  // namespace transom::osc
