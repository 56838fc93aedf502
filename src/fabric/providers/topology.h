// The node's cores and devices: which NIC is nearest, and which hardware threads are spare.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "fabric/api/types.h"

struct hwloc_topology;

namespace transom::fabric {

/// Hardware threads, as the kernel numbers them.
using Cpus = std::set<unsigned>;

/// Where a process may run; zero is this one. Empty if that cannot be told.
Cpus binding_of(int process);

/// The ranks that are known to share this node.
struct LocalRanks {
  std::vector<Cpus> bindings;
  std::size_t own = 0;
  /// Whose turn is first, so that groups which do not know of each other still spread out.
  std::size_t first_turn = 0;
};

/// The node as hwloc sees it. Without hwloc, all is equally near and nothing is spare.
class Topology {
 public:
  /// The search for devices takes most of the time.
  explicit Topology(bool with_devices);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;
  ~Topology();

  /// The index of the NIC nearest to this rank's GPU, if it has one, and then to its binding. Ranks that have
  /// the same NICs nearest take turns.
  [[nodiscard]] std::size_t nic_for(std::span<const std::optional<PciAddress>> nics,
                                    const LocalRanks& local_ranks, std::optional<PciAddress> gpu = {}) const;

  /// The other hardware threads of this rank's cores to which no rank is bound.
  [[nodiscard]] Cpus spare_threads(const LocalRanks& local_ranks) const;

 private:
  [[nodiscard]] std::vector<std::size_t> nearest(std::span<const std::optional<PciAddress>> nics,
                                                 const Cpus& binding, std::optional<PciAddress> gpu) const;

  hwloc_topology* topology_ = nullptr;
};

}  // namespace transom::fabric
