#pragma once

#include <array>

#include "datatype/layout.h"

namespace transom {

/// Some items of a datatype, spelled out for a tool. Offsets count from the buffer's address.
struct RunList {
  static constexpr std::size_t kMaxRuns = 1024;

  Element element;
  std::uint8_t element_bytes;  ///< 1 for a pair, whose fields need not be adjacent.
  bool truncated;              ///< There are more runs than fit.
  std::size_t count;
  std::array<Run, kMaxRuns> runs;
};

}  // namespace transom
