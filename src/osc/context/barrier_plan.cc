#include "osc/context/barrier_plan.h"

#include <bit>

namespace transom::osc {

/// For each round, the node that is told and then the one that is waited for.
std::vector<int> BarrierPlan::partner_nodes(int node_index, int nodes) {
  std::vector<int> partners;
  for (std::int64_t distance = 1; distance < nodes; distance *= 2) {
    partners.push_back(static_cast<int>((node_index + distance) % nodes));
    partners.push_back(static_cast<int>((node_index - distance + nodes) % nodes));
  }
  return partners;
}

BarrierPlan::BarrierPlan(std::span<const int> node, std::size_t slot, int node_index, int nodes,
                         const std::function<int(int)>& first_rank_of) {
  // The rounds between nodes come first, since only their number is the same on all.
  const std::size_t between_nodes = std::bit_width(static_cast<unsigned>(nodes - 1));
  const std::size_t release = between_nodes + std::bit_width(node.size() - 1);
  rounds = node.size() > 1 ? release + 1 : between_nodes;
  const auto add = [&](bool waits, int rank, std::size_t round) {
    steps.push_back({waits, rank, static_cast<std::uint8_t>(round)});
  };

  std::size_t children = 0;
  const auto child = [&](std::size_t level) { return slot + (std::size_t{1} << level); };
  for (; (slot >> children & 1) == 0 && child(children) < node.size(); ++children)
    add(true, node[child(children)], between_nodes + children);
  if (slot != 0) {
    const int parent = node[slot & (slot - 1)];
    add(false, parent, between_nodes + std::countr_zero(slot));
    add(true, parent, release);
  } else {
    const std::vector<int> partners = partner_nodes(node_index, nodes);
    for (std::size_t i = 0; i < partners.size(); ++i) add(i % 2 == 1, first_rank_of(partners[i]), i / 2);
  }
  while (children != 0) add(false, node[child(--children)], release);
}

}  // namespace transom::osc
