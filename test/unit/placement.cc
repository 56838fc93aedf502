#include <unistd.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <fstream>

#include "base/text.h"
#include "fabric/providers/interfaces.h"
#include "fabric/providers/topology.h"

namespace transom::fabric {
namespace {

/// Has hwloc see two packages of two cores of two threads, numbered 0 to 7 in order. The NICs on
/// buses 1 and 2 hang on the first package, those on 3 and 4 on the second.
struct Machine {
  Machine() {
    std::ofstream xml(file);
    xml << R"(<?xml version="1.0" encoding="UTF-8"?>)"
        << "\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology version=\"2.0\">\n";
    int index = 0;
    const auto open = [&](const char* type, unsigned number, unsigned cpus, unsigned nodes) {
      xml << concat("<object type=\"", type, "\" os_index=\"", number, "\" gp_index=\"", ++index, '"');
      for (const char* prefix : {" ", " complete_"}) {
        xml << concat(prefix, "cpuset=\"", Hex{cpus}, '"', prefix, "nodeset=\"", Hex{nodes}, '"');
      }
      xml << ">\n";
    };
    constexpr const char* kClose = "</object>\n";
    open("Machine", 0, 0xff, 3);
    for (unsigned package = 0; package < 2; ++package) {
      open("Package", package, 0xfU << 4 * package, 1U << package);
      open("NUMANode", package, 0xfU << 4 * package, 1U << package);
      xml << kClose;
      for (unsigned core = 2 * package; core < 2 * package + 2; ++core) {
        open("Core", core, 3U << 2 * core, 1U << package);
        for (unsigned thread = 2 * core; thread < 2 * core + 2; ++thread) {
          open("PU", thread, 1U << thread, 1U << package);
          xml << kClose;
        }
        xml << kClose;
      }
      for (unsigned bus = 2 * package + 1; bus <= 2 * package + 2; ++bus) {
        xml << concat(R"(<object type="PCIDev" gp_index=")", 100 + bus, R"(" pci_busid="0000:0)", bus,
                      R"(:00.0" pci_type="0207 [15b3:101b] [15b3:0007] 00"/>)", '\n');
      }
      xml << kClose;
    }
    xml << kClose << "</topology>\n";
    ::setenv("HWLOC_XMLFILE", file.c_str(), 1);
  }
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() {
    ::unsetenv("HWLOC_XMLFILE");
    ::unlink(file.c_str());
  }

  [[nodiscard]] std::vector<std::size_t> choices(const std::vector<Cpus>& bindings,
                                                 std::size_t first_turn = 0) const {
    const Topology topology(/*with_devices=*/true);
    std::vector<std::size_t> chosen(bindings.size());
    for (std::size_t own = 0; own < bindings.size(); ++own)
      chosen[own] = topology.nic_for(nics, {bindings, own, first_turn});
    return chosen;
  }

  std::string file = concat("topology-", ::getpid(), ".xml");
  std::vector<std::optional<PciAddress>> nics{PciAddress{0, 1, 0, 0}, PciAddress{0, 2, 0, 0},
                                              PciAddress{0, 3, 0, 0}, PciAddress{0, 4, 0, 0}};
};

using Indices = std::vector<std::size_t>;

TEST_CASE_METHOD(Machine, "ranks share the NICs of their own package evenly, however they were dealt") {
  CHECK(choices({{0, 1}, {2, 3}, {4, 5}, {6, 7}}) == Indices{0, 1, 2, 3});
  CHECK(choices({{0}, {4}, {1}, {5}, {2}, {6}}) == Indices{0, 2, 1, 3, 0, 2});
  CHECK(choices({{4}}, 1) == Indices{3});
}

TEST_CASE_METHOD(Machine, "a rank takes a NIC near its GPU, even if its cores are far from both") {
  const PciAddress gpu = *nics.back();
  nics.pop_back();
  const Topology topology(/*with_devices=*/true);
  CHECK(topology.nic_for(nics, {{{0}}}, gpu) == 2);
  CHECK(topology.nic_for(nics, {{{0}}}, PciAddress{0, 0x77, 0, 0}) == 0);
}

TEST_CASE_METHOD(Machine, "ranks that are not bound share all NICs") {
  CHECK(choices(std::vector(5, Cpus{0, 1, 2, 3, 4, 5, 6, 7})) == Indices{0, 1, 2, 3, 0});
}

TEST_CASE_METHOD(Machine, "a NIC whose place is not known counts as far") {
  nics = {std::nullopt, PciAddress{0, 9, 0, 0}, PciAddress{0, 3, 0, 0}};
  CHECK(choices({{4}, {0}, {1}, {2}}) == Indices{2, 0, 1, 2});
}

TEST_CASE_METHOD(Machine, "a spare thread is a sibling that no rank has") {
  const Topology topology(/*with_devices=*/false);
  CHECK(topology.spare_threads({{{0}, {2}, {4}}, 1}) == Cpus{3});
  CHECK(topology.spare_threads({{{2}, {3}}, 0}).empty());
  CHECK(topology.spare_threads({{{2, 3}}, 0}).empty());
}

constexpr Interface at(std::uint32_t a, std::uint32_t b, std::uint32_t c, std::uint32_t d) {
  return {a << 24 | b << 16 | c << 8 | d, 0xffffff00};
}

std::uint32_t best(const Interfaces& own, const std::vector<Interfaces>& others, Interface routed = {}) {
  return rank_addresses(own, others, [&](std::uint32_t) { return routed.address; }).front().address;
}

TEST_CASE("an address that another host has too is never preferred") {
  CHECK(best({at(10, 0, 0, 1), at(192, 168, 1, 1)}, {{at(10, 0, 0, 1), at(192, 168, 1, 2)}}) ==
        at(192, 168, 1, 1).address);
}

TEST_CASE("the subnet that all hosts share is preferred to one that some do") {
  CHECK(best({at(10, 0, 0, 1), at(10, 0, 1, 1)}, {{at(10, 0, 0, 2), at(10, 0, 1, 2)}, {at(10, 0, 1, 3)}}) ==
        at(10, 0, 1, 1).address);
}

TEST_CASE("between subnets, the kernel's route decides") {
  CHECK(best({at(10, 0, 0, 1), at(10, 5, 0, 1)}, {{at(10, 6, 0, 1)}}, at(10, 5, 0, 1)) ==
        at(10, 5, 0, 1).address);
}

}  // namespace
}  // namespace transom::fabric
