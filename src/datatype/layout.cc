#include "datatype/layout.h"

#include <algorithm>
#include <span>

#include "base/error.h"

namespace transom {
namespace {

/// Up to this many runs and loops are unrolled: the copies may merge with adjacent runs, and are walked
/// faster.
constexpr std::size_t kMaxUnrolled = 8;

[[noreturn]] void fail_too_large() { fail(Errc::type, "the datatype has more bytes than can be addressed"); }

Run moved(Run run, Address by) noexcept {
  run.offset += by;
  return run;
}

/// One run after the other, if one run can describe them.
std::optional<Run> joined(const Run& first, const Run& second) noexcept {
  if (first.count == 1 && second.count == 1 &&
      first.offset + static_cast<Address>(first.length) == second.offset) {
    return Run{first.offset, first.length + second.length, 0, 1};
  }
  if (first.length != second.length) return std::nullopt;
  const std::int64_t stride = first.count == 1 ? second.offset - first.offset : first.stride;
  const Run both{first.offset, first.length, stride, first.count + second.count};
  if (both.block(first.count) != second.offset || (second.count != 1 && second.stride != stride))
    return std::nullopt;
  return both;
}

/// Whether each copy of a short item ends with a run that the next one continues.
bool joins_next(const Layout& item, std::int64_t stride) noexcept {
  return item.loops.empty() && item.runs.size() > 1 && item.runs.size() <= kMaxUnrolled &&
         joined(item.runs.back(), moved(item.runs.front(), stride));
}

/// The bounds of each copy, as a block.
Run outline(const Loop& loop) noexcept {
  const Bounds body = loop.body->bounds;
  return {loop.copies.offset + body.begin, body.bytes(), loop.copies.stride, loop.copies.count};
}

}  // namespace

std::optional<Bounds> Run::bounds() const noexcept {
  std::int64_t reach = 0;
  Address last = 0;
  Address end = 0;
  if (__builtin_mul_overflow(count - 1, stride, &reach) || __builtin_add_overflow(offset, reach, &last) ||
      __builtin_add_overflow(std::max(offset, last), length, &end)) {
    return std::nullopt;
  }
  return Bounds{std::min(offset, last), end};
}

std::optional<Run> Run::repeated(std::uint64_t times, std::int64_t step) const noexcept {
  if (times == 1) return *this;
  if (count == 1) {
    return step == static_cast<std::int64_t>(length) ? Run{offset, length * times, 0, 1}
                                                     : Run{offset, length, step, times};
  }
  if (block(count) == offset + step) return Run{offset, length, stride, count * times};
  return std::nullopt;
}

std::optional<Spacing> Spacing::within(const Spacing& outer) const noexcept {
  const Address first = outer.offset + offset;
  if (count == 1) return Spacing{first, outer.stride, outer.count};
  if (outer.count == 1 || stride * static_cast<std::int64_t>(count) == outer.stride)
    return Spacing{first, stride, count * outer.count};
  return std::nullopt;
}

void LayoutBuilder::note(Basic basic, std::uint64_t bytes, std::uint64_t times) {
  if (__builtin_mul_overflow(bytes, times, &bytes) || __builtin_add_overflow(size_, bytes, &size_))
    fail_too_large();
  if (!basic_) basic_ = basic;
  if (*basic_ != basic) basic_ = Basic{};
}

void LayoutBuilder::append(Run run, Address by) {
  run.offset += by;
  // A run that has grown may in turn continue the one before it.
  for (const std::size_t sealed = loops_.empty() ? 0 : loops_.back().position; runs_.size() > sealed;
       runs_.pop_back()) {
    const auto both = joined(runs_.back(), run);
    if (!both) break;
    run = *both;
  }
  runs_.push_back(run);
}

void LayoutBuilder::append(LayoutPtr body, const Spacing& copies) {
  loops_.push_back({runs_.size(), std::move(body), copies});
}

void LayoutBuilder::add_copies(const Layout& item, const Spacing& copies) {
  if (const Run* run = item.sole_run()) {
    if (const auto all = run->repeated(copies.count, copies.stride)) return append(*all, copies.offset);
  } else if (const Loop* loop = item.sole_loop()) {
    if (const auto all = loop->copies.within(copies)) return append(loop->body, *all);
  }
  if (item.runs.size() + item.loops.size() <= kMaxUnrolled / copies.count) {
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(copies.count); ++i)
      add_unrolled(item, copies.offset + i * copies.stride);
  } else if (joins_next(item, copies.stride)) {
    add_rotated(item, copies);
  } else {
    append(item.shared_from_this(), copies);
  }
}

void LayoutBuilder::add_unrolled(const Layout& item, Address offset) {
  std::size_t next = 0;
  for (const auto& [position, body, copies] : item.loops) {
    while (next < position) append(item.runs[next++], offset);
    append(body, {offset + copies.offset, copies.stride, copies.count});
  }
  while (next < item.runs.size()) append(item.runs[next++], offset);
}

/// Starts the loop after the item's first run, so that the seam between two copies lies inside the body.
/// An array of structs with one hole each thus becomes one run, between its first and its last field.
void LayoutBuilder::add_rotated(const Layout& item, const Spacing& copies) {
  const auto rest = std::span(item.runs).subspan(1);
  LayoutBuilder body;
  for (const Run& run : rest) body.add_run(run, item.basic);
  body.add_run(moved(item.runs.front(), copies.stride), item.basic);

  const std::uint64_t seams = copies.count - 1;
  append(item.runs.front(), copies.offset);
  add_copies(*body.finish(copies.stride), {copies.offset, copies.stride, seams});
  for (const Run& run : rest) append(run, copies.offset + static_cast<std::int64_t>(seams) * copies.stride);
}

void LayoutBuilder::add_run(const Run& run, Basic basic) {
  note(basic, run.length, run.count);
  append(run);
}

void LayoutBuilder::add(const Layout& item, Address offset, std::uint64_t items, std::int64_t stride,
                        std::uint64_t blocks) {
  if (item.size == 0 || items == 0 || blocks == 0) return;
  std::uint64_t total = 0;
  if (__builtin_mul_overflow(items, blocks, &total)) fail_too_large();
  note(item.basic, item.size, total);
  const Spacing starts{offset, stride, blocks};
  if (const auto all = Spacing{0, item.extent, items}.within(starts)) return add_copies(item, *all);
  // Most vectors are one run, and need no layout for their block.
  if (item.dense) {
    const Run block{item.bounds.begin, item.size * items, 0, 1};
    if (const auto all = block.repeated(blocks, stride)) return append(*all, offset);
  }
  LayoutBuilder block;
  block.add(item, 0, items);
  add_copies(*block.finish(stride), starts);
}

LayoutPtr LayoutBuilder::finish(std::int64_t extent, bool predefined) {
  auto layout = std::make_shared<Layout>();
  const auto include = [&all = *layout](const Run& run, std::uint64_t blocks) {
    const auto bounds = run.bounds();
    if (!bounds) fail(Errc::type, "the datatype reaches beyond the address space");
    all.bounds = all.blocks == 0 ? *bounds
                                 : Bounds{std::min(all.bounds.begin, bounds->begin),
                                          std::max(all.bounds.end, bounds->end)};
    all.blocks += blocks;
  };
  for (const Run& run : runs_) include(run, run.count);
  for (const Loop& loop : loops_) include(outline(loop), loop.copies.count * loop.body->blocks);
  layout->runs = std::move(runs_);
  layout->loops = std::move(loops_);
  layout->size = size_;
  layout->extent = extent;
  layout->basic = basic_.value_or(Basic{});
  layout->dense = layout->blocks == 1 && static_cast<std::int64_t>(layout->size) == extent;
  layout->predefined = predefined;
  return layout;
}

void Buffer::fail_too_large() const {
  fail(Errc::count, count, " items of ", layout->size, " bytes are more than can be addressed");
}

}  // namespace transom
