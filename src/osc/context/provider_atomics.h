#pragma once

#include <array>
#include <bitset>

#include "datatype/element.h"
#include "fabric/endpoint.h"

namespace transom::osc {

/// Which elements the provider accumulates. Immutable.
///
/// Atomics by the provider and by a CPU do not exclude each other, so the choice is made for an
/// element as a whole, never by operation, count or distance: the provider must have every
/// operation that MPI allows on it. For an integer, its compare-and-swap can stand in for any.
class ProviderAtomics {
 public:
  /// With `all`, takes every element that it can, and throws if there is none. Otherwise it takes
  /// only the integers of counters and locks: long vectors of reals are faster in frames.
  ProviderAtomics(const fabric::Endpoint& endpoint, bool all);

  /// A bit for each element that the provider accumulates.
  [[nodiscard]] std::uint32_t elements() const noexcept;
  /// False if the operation must be made of compare-and-swap.
  [[nodiscard]] bool has(Element element, Op op) const noexcept {
    return !lacking_[static_cast<std::size_t>(element)][static_cast<std::size_t>(op)];
  }
  /// The most items in one atomic; zero if the element is left to the CPU.
  [[nodiscard]] std::size_t limit(Element element) const noexcept {
    return limits_[static_cast<std::size_t>(element)];
  }

  /// `element` has a limit, and `op` is allowed on it.
  static fabric::Atomic describe(Element element, Op op, bool fetch, std::size_t count) noexcept;

 private:
  std::array<std::size_t, kElements> limits_{};
  std::array<std::bitset<kOps>, kElements> lacking_{};
};

}  // namespace transom::osc
