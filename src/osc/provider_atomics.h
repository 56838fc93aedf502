#pragma once

#include <array>

#include "fabric/endpoint.h"
#include "osc/element.h"

namespace transom::osc {

/// Which elements the provider accumulates. Immutable.
///
/// Atomics by the provider and by a CPU do not exclude each other, so the choice is made for an
/// element as a whole, never by operation, count or distance: the provider must have every
/// operation that MPI allows on it.
class ProviderAtomics {
 public:
  /// Throws if it accumulates none.
  explicit ProviderAtomics(const fabric::Endpoint& endpoint);

  /// The most items in one atomic; zero if the element is left to the CPU.
  [[nodiscard]] std::size_t limit(Element element) const noexcept {
    return limits_[static_cast<std::size_t>(element)];
  }

  /// `element` has a limit, and `op` is allowed on it.
  static fabric::Atomic describe(Element element, Op op, bool fetch, std::size_t count) noexcept;

 private:
  std::array<std::size_t, kElements> limits_{};
};

}  // namespace transom::osc
