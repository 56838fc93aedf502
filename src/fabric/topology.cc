#include "fabric/topology.h"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <climits>

#include "base/shared_library.h"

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

/// The depth of the smallest part of the machine that has both the NIC and some of the binding.
int nearness(hwloc_topology_t topology, PciAddress nic, const Cpus& binding) {
  const hwloc_obj* object = first_of(topology, HWLOC_OBJ_PCI_DEVICE);
  for (; object != nullptr; object = object->next_cousin) {
    const auto& pci = object->attr->pcidev;
    if (pci.domain == nic.domain && pci.bus == nic.bus && pci.dev == nic.device && pci.func == nic.function)
      break;
  }
  while (object != nullptr && !overlaps(*object, binding)) object = object->parent;
  return object != nullptr ? object->depth : 0;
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
  if (with_devices) hwloc().set_type_filter(topology_, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  // Otherwise discovery visits every core of the host, and disturbs the ranks there.
  hwloc().set_flags(topology_, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc().load(topology_) == 0) return;
  hwloc().destroy(topology_);
  topology_ = nullptr;
}

Topology::~Topology() {
  if (topology_ != nullptr) hwloc().destroy(topology_);
}

std::vector<std::size_t> Topology::nearest(std::span<const std::optional<PciAddress>> nics,
                                           const Cpus& binding) const {
  std::vector<std::size_t> indices;
  int best = INT_MIN;
  for (std::size_t i = 0; i < nics.size(); ++i) {
    const int depth = nics[i] ? nearness(topology_, *nics[i], binding) : 0;
    if (depth > best) indices.clear();
    best = std::max(best, depth);
    if (depth == best) indices.push_back(i);
  }
  return indices;
}

std::size_t Topology::nic_for(std::span<const std::optional<PciAddress>> nics,
                              const Housemates& housemates) const {
  const std::vector<std::size_t> own = nearest(nics, housemates.bindings.at(housemates.own));
  std::size_t turn = housemates.first_turn;
  for (std::size_t i = 0; i < housemates.own; ++i)
    turn += nearest(nics, housemates.bindings[i]) == own ? 1 : 0;
  return own[turn % own.size()];
}

Cpus Topology::spare_threads(const Housemates& housemates) const {
  Cpus spare;
  for (auto* thread = first_of(topology_, HWLOC_OBJ_PU); thread != nullptr; thread = thread->next_cousin) {
    const hwloc_obj& core = *thread->parent;
    if (core.type == HWLOC_OBJ_CORE && overlaps(core, housemates.bindings.at(housemates.own))) {
      spare.insert(thread->os_index);
    }
  }
  for (const Cpus& binding : housemates.bindings) {
    for (const unsigned cpu : binding) spare.erase(cpu);
  }
  return spare;
}

}  // namespace transom::fabric
