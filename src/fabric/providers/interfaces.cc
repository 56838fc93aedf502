#include "fabric/providers/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace transom::fabric {
namespace {

std::uint32_t value_of(const sockaddr* address) {
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
}

bool is_virtual_bridge(std::string_view name) {
  constexpr std::array kPrefixes{"docker", "br-", "virbr", "cni", "podman", "lxc", "lxd", "veth", "flannel"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](auto prefix) { return name.starts_with(prefix); });
}

bool has(const Interfaces& host, std::uint32_t address) {
  return std::any_of(host.begin(), host.end(), [&](Interface one) { return one.address == address; });
}

enum class Prospect : std::uint8_t { common_subnet, by_route, unknown, not_unique };

Prospect prospect_of(Interface mine, std::span<const Interfaces> others, std::uint32_t routed) {
  // Every node with Docker has 172.17.0.1, and reaches only itself by it.
  if (std::any_of(others.begin(), others.end(), [&](auto& host) { return has(host, mine.address); })) {
    return Prospect::not_unique;
  }
  const auto on_link = [&](Interface one) {
    return one.address != 0 && ((one.address ^ mine.address) & mine.mask) == 0;
  };
  const auto reached = [&](const Interfaces& host) { return std::any_of(host.begin(), host.end(), on_link); };
  if (std::all_of(others.begin(), others.end(), reached)) return Prospect::common_subnet;
  return mine.address == routed ? Prospect::by_route : Prospect::unknown;
}

}  // namespace

Interfaces own_interfaces() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return {};
  std::vector<std::pair<bool, Interface>> found;
  for (const ifaddrs* one = list; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr == nullptr || one->ifa_addr->sa_family != AF_INET) continue;
    if ((one->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_LOOPBACK)) != (IFF_UP | IFF_RUNNING)) continue;
    found.emplace_back(is_virtual_bridge(one->ifa_name),
                       Interface{value_of(one->ifa_addr), value_of(one->ifa_netmask)});
  }
  ::freeifaddrs(list);
  // By address, so that nodes which share several subnets settle on the same.
  std::sort(found.begin(), found.end(), [](const auto& a, const auto& b) {
    return std::pair(a.first, a.second.address) < std::pair(b.first, b.second.address);
  });
  Interfaces interfaces{};
  for (std::size_t i = 0; i < std::min(found.size(), interfaces.size()); ++i) interfaces[i] = found[i].second;
  return interfaces;
}

std::uint32_t source_for(std::uint32_t to) {
  const int probe = ::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return 0;
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(9), .sin_addr = {htonl(to)}, .sin_zero = {}};
  socklen_t length = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  const bool routed = ::connect(probe, any, length) == 0 && ::getsockname(probe, any, &length) == 0;
  ::close(probe);
  return routed ? value_of(any) : 0;
}

std::vector<Interface> rank_addresses(const Interfaces& own, std::span<const Interfaces> others,
                                      const std::function<std::uint32_t(std::uint32_t)>& route) {
  std::uint32_t routed = 0;
  for (const Interface one : others.empty() ? Interfaces{} : others.front()) {
    if (routed == 0 && one.address != 0 && !has(own, one.address)) routed = route(one.address);
  }
  std::vector<Interface> addresses;
  using enum Prospect;
  for (const Prospect prospect : {common_subnet, by_route, unknown, not_unique}) {
    for (const Interface mine : own) {
      if (mine.address != 0 && prospect_of(mine, others, routed) == prospect) addresses.push_back(mine);
    }
  }
  return addresses;
}

}  // namespace transom::fabric
