#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "fabric/api/types.h"
#include "mr/registry.h"

namespace transom::progress {

class RmaEndpoint;

/// An operation that the provider carries out by itself.
struct Transfer {
  enum class Kind : std::uint8_t { write, read, atomic };

  Kind kind;
  std::byte* local;           ///< For an atomic, laid out as Endpoint::atomic wants it, and copied at once.
  fabric::RemoteSpan remote;  ///< What is still to be posted.
  fabric::Atomic atomic{};
  /// Runs under the engine's lock once this and all earlier transfers to the peer have succeeded.
  std::function<void(const Transfer&)> on_complete{};
  std::optional<fabric::Device> device{};  ///< Where `local` is, unless in system memory.

  // Set by RmaEndpoint::admit.
  RmaEndpoint* rma = nullptr;
  fabric::LocalSpan buffer{};  ///< What the provider is given: `local`, `slot` or `staging`.
  fabric::LocalSpan slot{};    ///< A bounce buffer of the RMA endpoint's.
  std::vector<std::byte> staging{};
  std::unique_ptr<mr::Registration> registration{};

  std::size_t posted_bytes = 0;
  std::size_t pieces_in_flight = 0;
  /// Where writes complete before they arrive: a byte of the last piece, to be read after it.
  std::optional<fabric::RemoteSpan> unconfirmed{};
};

}  // namespace transom::progress
