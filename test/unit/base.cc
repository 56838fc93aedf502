#include <catch2/catch.hpp>
#include <map>

#include "base/misspelling.h"
#include "base/settings.h"
#include "base/slot_table.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

Settings parse(const std::map<std::string, std::string>& values) {
  return parse_settings([&](const Setting& setting) {
    const auto found = values.find(setting.name);
    return found != values.end() ? found->second : setting.fallback;
  });
}

TEST_CASE("settings have the documented defaults") {
  const Settings settings = parse({});
  CHECK(settings.provider.empty());
  CHECK(settings.route == RouteChoice::automatic);
  CHECK(settings.shared_memory);
  CHECK(settings.warn_after == 60s);
  CHECK(settings.log == LogLevel::warn);
}

TEST_CASE("settings take any letter case, stray spaces and units") {
  CHECK(parse({{"route", " Frames\t"}}).route == RouteChoice::frames);
  CHECK(parse({{"provider", "TCP;ofi_rxm "}}).provider == "tcp;ofi_rxm");
  CHECK_FALSE(parse({{"shared_memory", "NO"}}).shared_memory);
  CHECK(parse({{"warn_after", "90"}}).warn_after == 90s);
  CHECK(parse({{"warn_after", "2 min"}}).warn_after == 120s);
  CHECK(parse({{"warn_after", "0.5S"}}).warn_after == 500ms);
  CHECK(parse({{"warn_after", " "}}).warn_after == 60s);
  CHECK(parse({{"warn_after", "3 Minutes"}}).warn_after == 180s);
  CHECK(parse({{"gather_limit", " 1000 "}}).gather_limit == 1000);
  CHECK_THROWS(parse({{"gather_limit", "-1"}}));
  CHECK_THROWS(parse({{"gather_limit", "64 ranks"}}));
  CHECK((parse({}).gpu_timeout == 30min && !parse({{"gpu_timeout", "Off"}}).gpu_timeout));
  CHECK_THROWS(parse({{"gpu_timeout", "soon"}}));
  CHECK((parse({}).races_watch == 250ms && parse({{"races_watch", "30s"}}).races_watch == 30s));
  CHECK(parse({{"stats", "Yes"}}).stats);
  CHECK(parse({{"trace", " Run 1 "}}).trace == "Run 1");
  CHECK((parse({}).alloc_mem && !parse({{"alloc_mem", "Off"}}).alloc_mem));
  CHECK(parse({{"trace", "OFF"}}).trace.empty());
  CHECK(parse({{"trace_size", "64K"}}).trace_bytes == 64 << 10);
  CHECK(parse({{"trace_size", "1.5 MiB"}}).trace_bytes == 3 << 19);
}

TEST_CASE("a name that is no setting gets the nearest that is") {
  const auto nearest = [](const char* entry) {
    const std::string warning = misspelling_in(entry).value_or("none");
    return warning.substr(warning.rfind(' ') + 1);
  };
  CHECK(nearest("TRANSOM_PROVDER=tcp") == "TRANSOM_PROVIDER");
  CHECK(nearest("TRANSOM_TIMEOUT=1") == "TRANSOM_PEER_TIMEOUT");
  CHECK(nearest("TRANSOM_LOG_LEVEL=info") == "TRANSOM_LOG");
  CHECK(nearest("transom_stats=on") == "TRANSOM_STATS");
  CHECK(nearest("OMPI_MCA_osc_transom_rout=direct") == "OMPI_MCA_osc_transom_route");
  CHECK(nearest("TRANSOM_TRACE=TRANSOM_X") == "none");
  CHECK(nearest("PATH=/bin") == "none");
}

TEST_CASE("a bad setting is refused with its name, its value and what is allowed") {
  CHECK_THROWS_WITH(parse({{"route", "fast"}}),
                    "TRANSOM_ROUTE cannot be 'fast'; allowed: auto, direct, frames");
  for (const char* time : {"-1s", "0", "soon", "5 days", "nan", "inf", "1e30"})
    CHECK_THROWS(parse({{"warn_after", time}}));
  for (const char* size : {"0", "1K", "1 acre", "1e30"}) CHECK_THROWS(parse({{"trace_size", size}}));
  CHECK_THROWS(parse({{"trace", "on"}}));
  CHECK_THROWS(parse({{"alloc_mem", "shared"}}));
}

TEST_CASE("a log value cannot break its line or forge a field") {
  CHECK(Fields().add("window", "plain").add("bytes", 8).text() == " window=plain bytes=8");
  CHECK(Fields().add("window", "").text() == R"( window="")");
  CHECK(Fields().add("window", "a \"b\"\nrank=3\\").text() == R"( window="a \"b\"\x0arank=3\\")");
}

TEST_CASE("a handle finds nothing once its slot has a new tenant") {
  SlotTable<int> table;
  const Handle old = table.insert(1);
  table.erase(old);
  CHECK(table.find(old) == nullptr);
  const Handle current = table.insert(2);
  REQUIRE(static_cast<std::uint32_t>(current) == static_cast<std::uint32_t>(old));
  CHECK(table.find(old) == nullptr);
  table.erase(old);
  CHECK(*table.find(current) == 2);
  CHECK(table.find(Handle::none) == nullptr);
  CHECK(table.find(Handle{UINT64_MAX}) == nullptr);
}

TEST_CASE("a free slot is neither found nor visited") {
  SlotTable<int> table;
  const std::array handles{table.insert(1), table.insert(2), table.insert(3)};
  table.erase(handles[0]);
  table.erase(handles[2]);
  std::vector<Handle> visited;
  table.for_each([&](Handle handle, int) { visited.push_back(handle); });
  CHECK(visited == std::vector{handles[1]});
  for (int value = 4; value <= 6; ++value) {
    const Handle next = table.next_handle();
    CHECK(table.find(next) == nullptr);
    REQUIRE(table.insert(value) == next);
    CHECK(*table.find(next) == value);
  }
  CHECK(table.size() == 4);
}

}  // namespace
}  // namespace transom
