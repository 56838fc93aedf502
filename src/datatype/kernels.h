// The table of reduction kernels, by element and operation. Immutable.
#pragma once

#include <array>

#include "datatype/element.h"

namespace transom {

/// Combines `bytes` of whole elements at `target` with `operand`. Neither needs to be aligned.
using Kernel = void (*)(std::byte* target, const std::byte* operand, std::size_t bytes);

struct Kernels {
  std::size_t element_bytes = 0;
  std::array<Kernel, kOps> by_op{};  ///< Null where the operation has no meaning.

  [[nodiscard]] Kernel operator[](Op op) const noexcept { return by_op[static_cast<std::size_t>(op)]; }
};

extern const std::array<Kernels, kElements> kKernels;

/// `element` is not Element::mixed.
inline const Kernels& kernels_for(Element element) noexcept {
  return kKernels[static_cast<std::size_t>(element)];
}

}  // namespace transom
