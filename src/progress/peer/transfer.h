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

  /// How far the GPU that it writes to is from showing the data to kernels; see Network::flush_gpu.
  enum class Flush : std::uint8_t { none, due, running };

  /// The length of what the provider is given.
  [[nodiscard]] std::size_t buffer_bytes() const noexcept {
    return remote.bytes() * (kind == Kind::atomic ? 3 : 1);
  }
  /// True while it waits only for this process's GPU.
  [[nodiscard]] bool awaits_own_gpu() const noexcept { return kind == Kind::read && flush == Flush::running; }
  /// Where an atomic has left the old values.
  [[nodiscard]] const std::byte* results() const noexcept { return buffer.data + 2 * remote.bytes(); }

  Kind kind{};
  std::byte* local = nullptr;  ///< For an atomic, laid out as Endpoint::atomic wants it, and copied at once.
  fabric::RemoteSpan remote{};
  fabric::Atomic atomic{};
  /// Runs under the engine's lock once this and all earlier transfers to the peer have succeeded.
  std::function<void(const Transfer&)> on_complete{};
  std::optional<fabric::Device> device{};  ///< Where `local` is, unless in system memory.
  bool remote_on_gpu =
      false;  ///< It may be. Reads and writes keep their order only within one kind of memory.
  Flush flush = Flush::none;
  /// For a read whose flush is due. Runs with the engine's lock free, and may throw.
  void (*flush_device)(const fabric::Device& device) = nullptr;

  // Set by the Network.
  RmaEndpoint* rma = nullptr;
  bool bounced = false;        ///< `buffer` is one of the RMA endpoint's bounce buffers.
  fabric::LocalSpan buffer{};  ///< What the provider is given: that, `local` or `staging`.
  std::vector<std::byte> staging{};
  std::unique_ptr<mr::Registration> registration{};

  std::uint64_t number = 0;  ///< Counts the transfers to the peer, from 1.
  std::size_t posted_bytes = 0;
  std::size_t pieces_in_flight = 0;
};

/// Where writes complete before they arrive, a later read shows that they have. Unless the program makes one
/// anyway, it is posted only once somebody waits. Each number is that of a transfer, and stands for the
/// earlier ones too.
struct Confirmation {
  /// No other transfer may be posted first, since no other read could stand for this one.
  [[nodiscard]] bool due_on_gpu() const noexcept {
    return last_write != nullptr && last_write->remote_on_gpu;
  }

  Transfer* last_write = nullptr;  ///< The last to be posted in full, unless a read has followed.
  std::uint64_t wanted = 0;
  std::uint64_t posted = 0;
  std::uint64_t done = 0;
};

}  // namespace transom::progress
