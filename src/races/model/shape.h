#pragma once

#include <optional>
#include <span>
#include <vector>

#include "datatype/layout.h"

namespace transom::races {

inline bool intersect(const Bounds& a, const Bounds& b) noexcept {
  return a.begin < b.end && b.begin < a.end;
}

/// The first bytes that two shapes have in common.
struct Overlap {
  Bounds bytes;
  std::int64_t skew;  ///< From the start of one shape's block there to that of the other's.
};

/// The bytes of an access, without the gaps of its datatype.
class Shape {
 public:
  Shape() = default;
  explicit Shape(const Bounds& block);
  Shape(std::span<const Run> runs, Address base);

  [[nodiscard]] bool empty() const noexcept { return runs_.empty(); }
  [[nodiscard]] const Bounds& bounds() const noexcept { return bounds_; }
  [[nodiscard]] std::span<const Run> runs() const noexcept { return runs_; }

  [[nodiscard]] std::optional<Overlap> overlap(const Shape& other) const noexcept;

  friend bool operator==(const Shape& a, const Shape& b) noexcept { return a.runs_ == b.runs_; }

 private:
  std::vector<Run> runs_;  ///< By offset. Each ascends, and has gaps between its blocks.
  Bounds bounds_;
};

}  // namespace transom::races
