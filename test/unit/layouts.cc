#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "datatype/cursor.h"
#include "matchers.h"
#include "osc/tables/attachments.h"

namespace transom::osc {
namespace {

LayoutPtr scalar(std::uint64_t bytes, Element element = Element::u8) {
  LayoutBuilder builder;
  builder.add_field(0, bytes, {element, Family::integer});
  return builder.finish(static_cast<std::int64_t>(bytes));
}

LayoutPtr vector_of(const Layout& item, std::uint64_t blocks, std::uint64_t items, std::int64_t stride,
                    std::int64_t extent) {
  LayoutBuilder builder;
  builder.add(item, 0, items, stride, blocks);
  return builder.finish(extent);
}

TEST_CASE("regular layouts stay one run, however many blocks they have") {
  const auto column = vector_of(*scalar(8), 1000000, 2, 64, 64000000);
  CHECK(column->runs == std::vector<Run>{{0, 16, 64, 1000000}});
  CHECK(vector_of(*column, 1, 3, 0, 0)->runs == std::vector<Run>{{0, 16, 64, 3000000}});
  CHECK(vector_of(*scalar(8), 10, 2, 16, 160)->dense);
}

/// A struct with holes between its fields.
LayoutPtr padded(const std::vector<Bounds>& fields, std::int64_t extent) {
  LayoutBuilder builder;
  for (const Bounds& field : fields) builder.add_field(field.begin, field.bytes(), {});
  return builder.finish(extent);
}

/// The runs and loops that it keeps, with those of each body that is not yet among the `seen`.
std::size_t parts_of(const Layout& layout, std::set<const Layout*>& seen) {
  if (!seen.insert(&layout).second) return 0;
  std::size_t parts = layout.runs.size();
  for (const Loop& loop : layout.loops) parts += 1 + parts_of(*loop.body, seen);
  return parts;
}

std::size_t parts_of(const Layout& layout) {
  std::set<const Layout*> seen;
  return parts_of(layout, seen);
}

TEST_CASE("nested layouts keep their description, whatever their counts") {
  constexpr std::int64_t kMany = 10000;
  LayoutPtr layout = padded({{0, 4}, {8, 17}}, 24);
  for (int depth = 0; depth < 3; ++depth) {
    const std::int64_t stride = 6 * layout->extent;
    layout = vector_of(*layout, kMany, 5, stride, kMany * stride + 8);
  }
  CHECK(parts_of(*layout) == 14);
  CHECK(layout->size == 13 * (5 * kMany) * (5 * kMany) * (5 * kMany));
  CHECK(layout->blocks == layout->size / 13 * 2);

  Cursor cursor(Buffer{0, 1, layout.get()});
  cursor.skip(13 * 5 * kMany + 4);
  CHECK(cursor.address() == kMany * 6 * 24 + 8 + 8);
}

TEST_CASE("a layout that is named twice at each depth is kept once") {
  LayoutPtr layout = padded({{0, 4}, {8, 17}}, 24);
  for (int depth = 0; depth < 50; ++depth) {
    LayoutBuilder builder;
    builder.add(*layout, 0, 1);
    builder.add(*layout, layout->extent + 8, 1);
    layout = builder.finish(2 * layout->extent + 8);
    REQUIRE(parts_of(*layout) <= 16 * (depth + std::size_t{1}));
  }
  CHECK(layout->size == std::uint64_t{13} << 50);
  CHECK(layout->bounds.end == layout->extent - 7);
}

TEST_CASE("fields merge across the items of an array") {
  const auto array = vector_of(*padded({{0, 4}, {8, 16}}, 16), 1, 1000, 0, 16000);
  CHECK(array->runs == std::vector<Run>{{0, 4, 0, 1}, {8, 12, 16, 999}, {15992, 8, 0, 1}});
  const auto matrix = vector_of(*array, 1, 1000, 0, 16000000);
  CHECK(matrix->runs == std::vector<Run>{{0, 4, 0, 1}, {8, 12, 16, 999999}, {15999992, 8, 0, 1}});
  CHECK(matrix->loops.empty());
}

TEST_CASE("blocks keep the order of the type map, and bounds may be negative") {
  const auto downwards = vector_of(*scalar(4), 3, 1, -8, -24);
  CHECK(downwards->runs == std::vector<Run>{{0, 4, -8, 3}});
  const auto bounds = Buffer{100, 2, downwards.get()}.bounds().value_or(Bounds{});
  CHECK(bounds.begin == 60);
  CHECK(bounds.end == 104);
}

TEST_CASE("a layout of different elements has none") {
  LayoutBuilder builder;
  builder.add(*scalar(4, Element::i32), 0, 1);
  builder.add(*scalar(8, Element::i64), 8, 1);
  CHECK(builder.finish(16)->basic.element == Element::mixed);
}

TEST_CASE("sizes and bounds that overflow are noticed") {
  const auto word = scalar(8);
  CHECK_FALSE(Buffer{INT64_MAX - 4, 1, word.get()}.bounds());
  CHECK_FALSE(Buffer{0, std::uint64_t{1} << 61, word.get()}.bounds());
  CHECK_FALSE(Run{8, 8, INT64_MAX, 2}.bounds());
  CHECK(error_of([&] {
          std::ignore = Buffer{0, std::uint64_t{1} << 61, word.get()}.bytes();
        }) == Errc::count);
  const auto item = padded({{0, 4}, {8, 17}}, 24);
  CHECK(error_of([&] { vector_of(*item, std::uint64_t{1} << 40, 1 << 30, 0, 0); }) == Errc::type);
  CHECK(error_of([&] { vector_of(*item, std::uint64_t{1} << 40, 1, 1 << 30, 0); }) == Errc::type);
}

/// A layout, and the offset of each of its bytes.
struct Spelled {
  LayoutPtr layout;
  std::vector<Address> offsets;
};

Spelled random_layout(std::mt19937& random, int depth) {
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  if (depth == 0) return {scalar(2), {0, 1}};
  LayoutBuilder builder;
  std::vector<Address> offsets;
  for (int parts = between(1, 3); parts > 0; --parts) {
    const Spelled item = random_layout(random, depth - 1);
    const std::int64_t offset = between(-4, 8);
    const std::int64_t items = between(1, depth == 1 ? 6 : 3);
    const std::int64_t stride = between(-6, 6);
    const std::int64_t blocks = between(1, 3);
    builder.add(*item.layout, offset, items, stride, blocks);
    for (std::int64_t i = 0; i < blocks * items; ++i) {
      for (const Address byte : item.offsets) {
        offsets.push_back(offset + i / items * stride + i % items * item.layout->extent + byte);
      }
    }
  }
  return {builder.finish(between(-8, 8)), offsets};
}

TEST_CASE("chunks of any size visit exactly the bytes of the type map") {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Spelled spelled = random_layout(random, round % 10 == 0 ? 3 : round % 3);
    const Buffer buffer{1000, 1 + random() % 3, spelled.layout.get()};
    std::vector<Address> expected;
    for (Address item = 0; item < static_cast<Address>(buffer.count); ++item) {
      for (const Address byte : spelled.offsets)
        expected.push_back(1000 + item * spelled.layout->extent + byte);
    }

    std::vector<Address> visited;
    for (Cursor cursor(buffer); visited.size() < buffer.bytes();) {
      // A copy goes on as its original would have.
      Cursor copied = cursor;
      const Chunk chunk(copied, std::min(1 + random() % 300, buffer.bytes() - visited.size()));
      cursor.skip(chunk.bytes());
      for (const Run& run : chunk.runs()) {
        for (std::uint64_t i = 0; i < run.bytes(); ++i) {
          visited.push_back(run.block(i / run.length) + static_cast<Address>(i % run.length));
        }
      }
    }
    REQUIRE(visited == expected);
    const auto bounds = buffer.bounds().value_or(Bounds{});
    REQUIRE(bounds.begin == *std::min_element(expected.begin(), expected.end()));
    REQUIRE(bounds.end == *std::max_element(expected.begin(), expected.end()) + 1);
  }
}

TEST_CASE("a copy between two layouts pairs their bytes in the order of the type maps") {
  constexpr Address kMiddle = 512;
  std::mt19937 random(2);
  std::vector<std::byte> source(2 * kMiddle);
  for (std::byte& byte : source) byte = static_cast<std::byte>(random());
  for (int round = 0; round < 1000; ++round) {
    const Spelled from = random_layout(random, round % 3);
    const Spelled to = round % 4 == 0 ? from : random_layout(random, 2);
    const std::size_t bytes = std::min(from.offsets.size(), to.offsets.size());
    std::vector<std::byte> expected(source.size());
    for (std::size_t i = 0; i < bytes; ++i)
      expected.at(kMiddle + to.offsets[i]) = source.at(kMiddle + from.offsets[i]);

    std::vector<std::byte> found(source.size());
    copy({address_of(&found[kMiddle]), 1, to.layout.get()},
         {address_of(&source[kMiddle]), 1, from.layout.get()}, bytes);
    REQUIRE(found == expected);
  }
}

TEST_CASE("attached regions hold what lies in them, and cannot overlap") {
  Attachments attachments;
  attachments.attach(100, 10);
  attachments.attach(110, 10);
  attachments.attach(200, 10);
  attachments.attach(105, 0);
  CHECK(attachments.hold(Bounds{105, 120}));
  CHECK_FALSE(attachments.hold(Bounds{115, 121}));
  CHECK_FALSE(attachments.hold(Bounds{99, 101}));
  CHECK(attachments.hold(Run{100, 10, 100, 2}));
  CHECK_FALSE(attachments.hold(Run{100, 10, 50, 3}));
  CHECK(error_of([&] { attachments.attach(190, 11); }) == Errc::attach);
  CHECK(error_of([&] { attachments.attach(90, 200); }) == Errc::attach);
  CHECK(attachments.detach(105).bytes() == 0);
  CHECK(attachments.detach(110).bytes() == 10);
  CHECK_FALSE(attachments.hold(Bounds{105, 111}));
  CHECK(error_of([&] { attachments.detach(110); }) == Errc::attach);
}

}  // namespace
}  // namespace transom::osc
