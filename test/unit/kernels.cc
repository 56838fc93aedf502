#include "datatype/kernels.h"

#include <catch2/catch.hpp>
#include <random>
#include <vector>

namespace transom {
namespace {

TEST_CASE("a kernel gives a long, unaligned vector of integers what it gives each element alone") {
  std::mt19937 random(1);
  const auto random_bytes = [&](std::size_t count) {
    std::vector<std::byte> bytes(count);
    // Runs of zeros, for the logical operations.
    for (std::size_t i = 0; i < count; i += 1 + random() % 16) bytes[i] = static_cast<std::byte>(random());
    return bytes;
  };
  using enum Element;
  using enum Op;
  for (const Element element : {i8, u8, i16, u16, i32, u32, i64, u64}) {
    for (const Op op : {sum, prod, min, max, land, lor, lxor, band, bor, bxor}) {
      const Kernels& kernels = kernels_for(element);
      const std::size_t bytes = 1021 * kernels.element_bytes;
      const std::vector<std::byte> operand = random_bytes(bytes);
      std::vector<std::byte> at_once = random_bytes(1 + bytes + 1);
      std::vector<std::byte> one_by_one = at_once;
      kernels[op](&at_once[1], operand.data(), bytes);
      for (std::size_t at = 0; at < bytes; at += kernels.element_bytes)
        kernels[op](&one_by_one[1 + at], &operand[at], kernels.element_bytes);
      CAPTURE(element, op);
      CHECK(at_once == one_by_one);
    }
  }
}

}  // namespace
}  // namespace transom
