// Type maps: how a datatype's bytes lie in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "datatype/element.h"

namespace transom {

/// The addresses [begin, end).
struct Bounds {
  Address begin = 0;
  Address end = 0;

  [[nodiscard]] std::uint64_t bytes() const noexcept {
    return static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(begin);
  }
};

/// `count` blocks of `length` bytes, `stride` apart. Neither count nor length is zero.
struct Run {
  Address offset;
  std::uint64_t length;
  std::int64_t stride;
  std::uint64_t count;

  [[nodiscard]] std::uint64_t bytes() const noexcept { return length * count; }
  [[nodiscard]] Address block(std::uint64_t index) const noexcept {
    return offset + stride * static_cast<std::int64_t>(index);
  }
  /// Nothing if the bounds overflow.
  [[nodiscard]] std::optional<Bounds> bounds() const noexcept;
  /// `times` copies of this run, `step` apart, if one run can describe them.
  [[nodiscard]] std::optional<Run> repeated(std::uint64_t times, std::int64_t step) const noexcept;

  friend bool operator==(const Run&, const Run&) = default;
};

/// `count` places, `stride` apart. The count is not zero.
struct Spacing {
  Address offset;
  std::int64_t stride;
  std::uint64_t count;

  /// These places, counted from each of `outer`, if they are evenly spaced again.
  [[nodiscard]] std::optional<Spacing> within(const Spacing& outer) const noexcept;
};

struct Layout;
using LayoutPtr = std::shared_ptr<const Layout>;

/// Copies of another layout, which is not empty.
struct Loop {
  std::size_t position;  ///< How many runs come before it.
  LayoutPtr body;
  Spacing copies;
};

/// A datatype as runs and loops, in the order of its type map. A layout takes memory for the datatype's
/// description, never for its counts. Immutable once built. Operations share ownership, since the user
/// may free the datatype as soon as the call returns.
struct Layout : std::enable_shared_from_this<Layout> {
  /// Null unless the layout is a single run.
  [[nodiscard]] const Run* sole_run() const noexcept {
    return runs.size() == 1 && loops.empty() ? runs.data() : nullptr;
  }
  [[nodiscard]] const Loop* sole_loop() const noexcept {
    return runs.empty() && loops.size() == 1 ? loops.data() : nullptr;
  }

  std::vector<Run> runs;
  std::vector<Loop> loops;
  std::uint64_t size = 0;
  std::uint64_t blocks = 0;
  std::int64_t extent = 0;
  Bounds bounds;  ///< The true bounds, in MPI's sense.
  Basic basic;
  bool dense = false;  ///< Any number of items make one block.
  bool predefined = false;
};

/// Builds a layout piece by piece. Adjacent runs are merged; nothing is ever sorted.
class LayoutBuilder {
 public:
  /// One field of a basic datatype.
  void add_field(Address offset, std::uint64_t bytes, Basic basic) { add_run({offset, bytes, 0, 1}, basic); }
  void add_run(const Run& run, Basic basic);
  /// `blocks` blocks, `stride` bytes apart, of `items` consecutive items each.
  void add(const Layout& item, Address offset, std::uint64_t items, std::int64_t stride = 0,
           std::uint64_t blocks = 1);

  LayoutPtr finish(std::int64_t extent, bool predefined = false);

 private:
  void note(Basic basic, std::uint64_t bytes, std::uint64_t times);
  void append(Run run, Address by = 0);
  void append(LayoutPtr body, const Spacing& copies);
  void add_copies(const Layout& item, const Spacing& copies);
  void add_unrolled(const Layout& item, Address offset);
  void add_rotated(const Layout& item, const Spacing& copies);

  std::vector<Run> runs_;
  std::vector<Loop> loops_;
  std::uint64_t size_ = 0;
  std::optional<Basic> basic_;
};

/// `count` items of a layout at an address: a user's buffer, or a part of a window.
struct Buffer {
  Address address = 0;
  std::uint64_t count = 0;
  const Layout* layout = nullptr;

  /// Throws if the size overflows.
  [[nodiscard]] std::uint64_t bytes() const {
    std::uint64_t total = 0;
    if (__builtin_mul_overflow(count, layout->size, &total)) fail_too_large();
    return total;
  }
  [[nodiscard]] bool contiguous() const noexcept {
    return layout->dense || (count == 1 && layout->blocks == 1);
  }
  /// The first byte, if the buffer is contiguous.
  [[nodiscard]] Address start() const noexcept { return address + layout->bounds.begin; }
  /// The mean length of a block. The buffer is not empty.
  [[nodiscard]] std::uint64_t block_bytes() const noexcept {
    return contiguous() ? count * layout->size : layout->size / layout->blocks;
  }

  /// Nothing if the bounds overflow. The buffer is not empty.
  [[nodiscard]] std::optional<Bounds> bounds() const noexcept {
    std::int64_t last = 0;
    Bounds all;
    const bool overflow = __builtin_mul_overflow(count - 1, layout->extent, &last) ||
                          __builtin_add_overflow(address, layout->bounds.begin, &all.begin) ||
                          __builtin_add_overflow(address, layout->bounds.end, &all.end) ||
                          (last < 0 ? __builtin_add_overflow(all.begin, last, &all.begin)
                                    : __builtin_add_overflow(all.end, last, &all.end));
    return overflow ? std::nullopt : std::optional(all);
  }

 private:
  [[noreturn]] void fail_too_large() const;
};

}  // namespace transom
