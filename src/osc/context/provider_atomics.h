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
/// operation that MPI allows on it, or a compare-and-swap that can stand in.
class ProviderAtomics {
 public:
  /// With `demanded`, throws if there is no such element.
  ProviderAtomics(const fabric::Endpoint& endpoint, bool demanded);

  // Each of these has a bit for each element.

  /// Those that the provider can take.
  [[nodiscard]] std::uint32_t elements() const noexcept { return elements_; }
  /// Of those, the ones that it can take in long vectors too: all but reals that lack an operation.
  [[nodiscard]] std::uint32_t whole_elements() const noexcept { return whole_elements_; }
  /// The integers of counters and locks.
  [[nodiscard]] std::uint32_t words() const noexcept;

  /// False if the operation must be made of compare-and-swap.
  [[nodiscard]] bool has(Element element, Op op) const noexcept {
    return !lacking_[static_cast<std::size_t>(element)][static_cast<std::size_t>(op)];
  }
  /// The most items in one atomic; zero if the element is left to the CPU.
  [[nodiscard]] std::size_t limit(Element element) const noexcept {
    return limits_[static_cast<std::size_t>(element)];
  }

  /// The integer whose compare-and-swap stands in for the operations that `element` lacks. That of a real
  /// would compare values, and never match a NaN.
  static Element stand_in_for(Element element) noexcept;

  /// `element` has a limit, and `op` is allowed on it.
  static fabric::Atomic describe(Element element, Op op, bool fetch, std::size_t count) noexcept;

 private:
  std::uint32_t elements_ = 0;
  std::uint32_t whole_elements_ = 0;
  std::array<std::size_t, kElements> limits_{};
  std::array<std::bitset<kOps>, kElements> lacking_{};
};

}  // namespace transom::osc
