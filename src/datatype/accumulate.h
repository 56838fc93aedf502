#pragma once

#include <span>

#include "datatype/layout.h"

namespace transom {

/// Combines the runs of one chunk, moved by `base`, with a packed operand. The old values are packed
/// into `result` unless it is null. The caller holds the target's accumulate lock.
void accumulate(std::span<const Run> runs, Address base, Element element, Op op, const std::byte* operand,
                std::byte* result) noexcept;

}  // namespace transom
