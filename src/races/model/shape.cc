#include "races/model/shape.h"

#include <algorithm>

namespace transom::races {
namespace {

Address end_of(const Run& run) noexcept {
  return run.block(run.count - 1) + static_cast<Address>(run.length);
}

Run normalized(Run run, Address base) noexcept {
  run.offset += base;
  if (run.stride < 0) run = {run.block(run.count - 1), run.length, -run.stride, run.count};
  if (run.count > 1 && static_cast<std::uint64_t>(run.stride) > run.length) return run;
  return {run.offset, static_cast<std::uint64_t>(end_of(run) - run.offset), 0, 1};
}

/// The index of the first block that ends after `address`; `count` or more if there is none.
std::uint64_t first_block_after(const Run& run, Address address) noexcept {
  const Address beyond_first = address - run.offset - static_cast<Address>(run.length);
  if (beyond_first < 0) return 0;
  return run.count == 1 ? 1 : beyond_first / run.stride + 1;
}

/// Each turn skips the blocks of one run that end before the other's next one begins.
std::optional<Overlap> overlap_of(const Run& a, const Run& b) noexcept {
  // With equal strides the pattern repeats, so two columns of a matrix are told apart at once.
  std::uint64_t turns = a.stride == b.stride ? 3 : UINT64_MAX;
  for (std::uint64_t i = first_block_after(a, b.offset); i < a.count && turns != 0; --turns) {
    const std::uint64_t j = first_block_after(b, a.block(i));
    if (j >= b.count) break;
    const Bounds in_a{a.block(i), a.block(i) + static_cast<Address>(a.length)};
    const Bounds in_b{b.block(j), b.block(j) + static_cast<Address>(b.length)};
    if (intersect(in_a, in_b))
      return Overlap{{std::max(in_a.begin, in_b.begin), std::min(in_a.end, in_b.end)},
                     in_b.begin - in_a.begin};
    i = first_block_after(a, in_b.begin);
  }
  return std::nullopt;
}

}  // namespace

Shape::Shape(const Bounds& block) : runs_{{block.begin, block.bytes(), 0, 1}}, bounds_(block) {}

Shape::Shape(std::span<const Run> runs, Address base) {
  if (runs.empty()) return;
  runs_.reserve(runs.size());
  for (const Run& run : runs) runs_.push_back(normalized(run, base));
  if (runs_.size() > 1) std::ranges::sort(runs_, {}, &Run::offset);
  bounds_ = {runs_.front().offset, runs_.front().offset};
  for (const Run& run : runs_) bounds_.end = std::max(bounds_.end, end_of(run));
}

std::optional<Overlap> Shape::overlap(const Shape& other) const noexcept {
  std::span<const Run> rest = other.runs_;
  for (const Run& run : runs_) {
    while (!rest.empty() && end_of(rest.front()) <= run.offset) rest = rest.subspan(1);
    for (const Run& theirs : rest) {
      if (theirs.offset >= end_of(run)) break;
      if (const auto found = overlap_of(run, theirs)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace transom::races
