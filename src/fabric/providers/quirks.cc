#include "fabric/providers/quirks.h"

#include <rdma/fabric.h>

#include <algorithm>
#include <array>

namespace transom::fabric {
namespace {

constexpr Behaviour kSockets{
    .software = true, .sleep = Sleep::in_read, .cheap_endpoints = true, .revokes = true};
/// psm2 spins a thread while anyone waits, psm3 grants a wait object that fi_cq_sread then refuses, and opx
/// aborts there. All three move data only when the target polls.
constexpr Behaviour kPolled{.sleep = Sleep::never};

constexpr std::array kKnown{
    Quirks{.core = "cxi",
           .behaviour = {.offload = {.read = true, .write = true, .atomics = true},
                         .sleep = Sleep::on_descriptor,
                         .pins = true,
                         .multi_receive = true},
           .domain_remedy =
               "the driver allows 255 domains on a NIC, and the host MPI takes one for each rank; "
               "see its parameter default_lnis_per_rgid"},
    // Whether the device reads and writes by itself is known once there is an endpoint.
    Quirks{.core = "efa",
           .behaviour =
               {.sleep = Sleep::on_descriptor, .pins = true, .caches_local_buffers = true, .revokes = true},
           .remote_only = true},
    Quirks{.core = "verbs",
           .behaviour = {.offload = {.read = true, .write = true},
                         .sleep = Sleep::on_descriptor,
                         .pins = true,
                         .revokes = true},
           .separate_fabrics = true,
           .endpoint_remedy =
               "if the host MPI has started libfabric, a smaller FI_UNIVERSE_SIZE may fit the device"},
    Quirks{.core = "opx",
           .behaviour = kPolled,
           .endpoint_remedy = "each rank needs one of the NIC's contexts besides the host MPI's"},
    Quirks{
        .core = "psm2", .behaviour = kPolled, .endpoint_remedy = "it needs PSM2_MULTI_EP=1 before MPI_Init"},
    Quirks{
        .core = "psm3", .behaviour = kPolled, .endpoint_remedy = "it needs PSM3_MULTI_EP=1 before MPI_Init"},
    Quirks{.core = "tcp", .behaviour = kSockets},
    Quirks{.core = "net", .behaviour = kSockets},
    Quirks{.core = "sockets", .behaviour = kSockets},
    Quirks{.core = "udp", .behaviour = kSockets},
    Quirks{.core = "shm", .behaviour = kSockets},
};

constexpr Quirks kUnknown{.core = {},
                          .behaviour = {.offload = {.read = true, .write = true, .atomics = true},
                                        .sleep = Sleep::in_read,
                                        .cheap_endpoints = true,
                                        .pins = true,
                                        .revokes = true}};

}  // namespace

std::string name_of(Offload offload) {
  std::string list;
  for (const auto& [has, name] : {std::pair(offload.read, ",read"), std::pair(offload.write, ",write"),
                                  std::pair(offload.atomics, ",atomics")}) {
    if (has) list += name;
  }
  return list.empty() ? "none" : list.substr(1);
}

const char* name_of(Sleep sleep) noexcept {
  constexpr std::array kNames{"never", "in_read", "on_descriptor"};
  return kNames[static_cast<std::size_t>(sleep)];
}

std::string_view name_of(const fi_info& info) { return info.fabric_attr->prov_name; }

std::string_view core_of(const fi_info& info) { return name_of(info).substr(0, name_of(info).find(';')); }

const Quirks& quirks_of(const fi_info& info) {
  const auto* found = std::find_if(kKnown.begin(), kKnown.end(),
                                   [&](const Quirks& one) { return one.core == core_of(info); });
  return found != kKnown.end() ? *found : kUnknown;
}

}  // namespace transom::fabric
