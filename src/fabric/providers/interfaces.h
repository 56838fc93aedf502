// The node's IPv4 interfaces, and which of them is likeliest to reach the peers.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace transom::fabric {

/// An IPv4 address of a node, as it travels between ranks. Zero is none.
struct Interface {
  std::uint32_t address = 0;
  std::uint32_t mask = 0;
};

/// The interfaces that are up, without the loopback; bridges of containers and virtual machines last.
using Interfaces = std::array<Interface, 8>;

Interfaces own_interfaces();

/// The address from which the kernel would send to `to`; zero if there is no route. Nothing is sent.
std::uint32_t source_for(std::uint32_t to);

/// This node's addresses, the likeliest to reach all `others` first.
std::vector<Interface> rank_addresses(const Interfaces& own, std::span<const Interfaces> others,
                                      const std::function<std::uint32_t(std::uint32_t)>& route = source_for);

}  // namespace transom::fabric
