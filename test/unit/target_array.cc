#include "osc/origin/target_array.h"

#include <algorithm>
#include <catch2/catch.hpp>

namespace transom::osc {
namespace {

TEST_CASE("a table of targets starts empty and keeps its entries when it is moved") {
  const std::size_t ranks = GENERATE(1, 1024, 1025, 100'000);
  TargetArray first(ranks);
  CHECK(std::count(first.begin(), first.end(), nullptr) == static_cast<std::ptrdiff_t>(ranks));
  auto* target = reinterpret_cast<Target*>(&first);
  first[ranks - 1] = target;
  TargetArray second;
  second = std::move(first);
  REQUIRE(second.size() == ranks);
  CHECK(second[ranks - 1] == target);
}

}  // namespace
}  // namespace transom::osc
