// Whom one rank tells, and waits for, in the barrier of sync/barrier.h.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace transom::osc {

struct BarrierPlan {
  struct Step {
    bool waits;  ///< Otherwise it tells.
    int rank;
    std::uint8_t round;  ///< Each of a rank's rounds has one sender.
  };

  /// The ranks of a `node` meet at its first, by a binomial tree. That one runs a dissemination barrier with
  /// the first ranks of the other nodes, and then releases the tree. `first_rank_of` is asked only by a first
  /// rank.
  BarrierPlan(std::span<const int> node, std::size_t slot, int node_index, int nodes,
              const std::function<int(int node_index)>& first_rank_of);
  BarrierPlan() = default;

  /// The nodes whose first ranks the plan of that node needs.
  static std::vector<int> partner_nodes(int node_index, int nodes);

  std::vector<Step> steps;
  std::size_t rounds = 0;
};

}  // namespace transom::osc
