#include "fabric/providers/topology.h"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <climits>

#include "os/shared_library.h"

namespace transom::fabric {
namespace {

struct Hwloc {
  decltype(&hwloc_topology_init) init = nullptr;
  decltype(&hwloc_topology_set_type_filter) set_type_filter = nullptr;
  decltype(&hwloc_topology_set_flags) set_flags = nullptr;
  decltype(&hwloc_topology_load) load = nullptr;
  decltype(&hwloc_topology_destroy) destroy = nullptr;
  decltype(&hwloc_get_type_depth) type_depth = nullptr;
  decltype(&hwloc_get_obj_by_depth) object = nullptr;
  decltype(&hwloc_bitmap_isset) is_set = nullptr;

  const SharedLibrary library{"libhwloc.so.15"};
  const bool found =
      library.bind("hwloc_topology_init", init) &&
      library.bind("hwloc_topology_set_type_filter", set_type_filter) &&
      library.bind("hwloc_topology_set_flags", set_flags) && library.bind("hwloc_topology_load", load) &&
      library.bind("hwloc_topology_destroy", destroy) && library.bind("hwloc_get_type_depth", type_depth) &&
      library.bind("hwloc_get_obj_by_depth", object) && library.bind("hwloc_bitmap_isset", is_set);
};

const Hwloc& hwloc() {
  static const Hwloc functions;
  return functions;
}

/// The others follow by `next_cousin`.
hwloc_obj_t first_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
  return topology != nullptr ? hwloc().object(topology, hwloc().type_depth(topology, type), 0) : nullptr;
}

bool overlaps(const hwloc_obj& object, const Cpus& cpus) {
  return object.cpuset != nullptr && std::any_of(cpus.begin(), cpus.end(), [&](unsigned cpu) {
           return hwloc().is_set(object.cpuset, cpu) != 0;
         });
}

/// Null if hwloc does not know the device.
const hwloc_obj* find_device(hwloc_topology_t topology, std::optional<PciAddress> address) {
  const hwloc_obj* object = address ? first_of(topology, HWLOC_OBJ_PCI_DEVICE) : nullptr;
  for (; object != nullptr; object = object->next_cousin) {
    const auto& pci = object->attr->pcidev;
    if (pci.domain == address->domain && pci.bus == address->bus && pci.dev == address->device &&
        pci.func == address->function)
      break;
  }
  return object;
}

/// The depth of the smallest part of the machine that has both the device and some of the binding.
int nearness(const hwloc_obj* device, const Cpus& binding) {
  while (device != nullptr && !overlaps(*device, binding)) device = device->parent;
  return device != nullptr ? device->depth : 0;
}

/// How many parts of the machine, PCI bridges among them, have both devices.
int nearness(const hwloc_obj* one, const hwloc_obj* other) {
  int common = 0;
  for (; one != nullptr; one = one->parent) {
    for (const hwloc_obj* above = other; above != nullptr; above = above->parent)
      common += above == one ? 1 : 0;
  }
  return common;
}

}  // namespace

Cpus binding_of(int process) {
  cpu_set_t set;
  Cpus cpus;
  if (::sched_getaffinity(process, sizeof set, &set) != 0) return cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.insert(cpu);
  }
  return cpus;
}

Topology::Topology(bool with_devices) {
  if (!hwloc().found || hwloc().init(&topology_) != 0) return;
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_PCI_DEVICE, HWLOC_OBJ_BRIDGE}) {
    if (with_devices) hwloc().set_type_filter(topology_, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  }
  // Otherwise discovery visits every core of the node, and disturbs the ranks there.
  hwloc().set_flags(topology_, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc().load(topology_) == 0) return;
  hwloc().destroy(topology_);
  topology_ = nullptr;
}

Topology::~Topology() {
  if (topology_ != nullptr) hwloc().destroy(topology_);
}

std::vector<std::size_t> Topology::nearest(std::span<const std::optional<PciAddress>> nics,
                                           const Cpus& binding, std::optional<PciAddress> gpu) const {
  std::vector<std::size_t> indices;
  std::pair best{INT_MIN, INT_MIN};
  for (std::size_t i = 0; i < nics.size(); ++i) {
    const hwloc_obj* nic = find_device(topology_, nics[i]);
    const std::pair depth{nearness(nic, find_device(topology_, gpu)), nearness(nic, binding)};
    if (depth > best) indices.clear();
    best = std::max(best, depth);
    if (depth == best) indices.push_back(i);
  }
  return indices;
}

std::size_t Topology::nic_for(std::span<const std::optional<PciAddress>> nics, const LocalRanks& local_ranks,
                              std::optional<PciAddress> gpu) const {
  const std::vector<std::size_t> own = nearest(nics, local_ranks.bindings.at(local_ranks.own), gpu);
  std::size_t turn = local_ranks.first_turn;
  for (std::size_t i = 0; i < local_ranks.own; ++i)
    turn += nearest(nics, local_ranks.bindings[i], gpu) == own ? 1 : 0;
  return own[turn % own.size()];
}

Cpus Topology::spare_threads(const LocalRanks& local_ranks) const {
  Cpus spare;
  for (auto* thread = first_of(topology_, HWLOC_OBJ_PU); thread != nullptr; thread = thread->next_cousin) {
    const hwloc_obj& core = *thread->parent;
    if (core.type == HWLOC_OBJ_CORE && overlaps(core, local_ranks.bindings.at(local_ranks.own))) {
      spare.insert(thread->os_index);
    }
  }
  for (const Cpus& binding : local_ranks.bindings) {
    for (const unsigned cpu : binding) spare.erase(cpu);
  }
  return spare;
}

}  // namespace transom::fabric
