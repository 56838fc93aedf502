#pragma once

#include <cstdint>
#include <type_traits>

#include "base/bytes.h"
#include "base/log.h"
#include "fabric/api/types.h"
#include "mr/shm/arena.h"

namespace transom::progress {

/// Changes with any record that travels between ranks, here or in osc/protocol.
inline constexpr std::uint32_t kWireVersion = 9;

/// Names a process. The id is random and reaches others only through the host MPI, so a frame that
/// carries its receiver's id does not come from a stranger. Never logged.
enum class ProcessId : std::uint64_t {};

/// What a process tells the others about itself.
struct ProcInfo {
  ProcessId id{};
  std::int32_t world_rank = 0;
  std::uint32_t job = 0;  ///< As the launcher knows it; zero if it does not.
  std::uint64_t host_id = 0;
  FixedText<48> host;
  mr::ArenaName arena;
  mr::Place mailbox;

  [[nodiscard]] Fields fields() const {
    return Fields().add("peer", world_rank).add("peer_host", host.view());
  }
};
static_assert(sizeof(ProcInfo) == 104 && std::has_unique_object_representations_v<ProcInfo>);

/// Starts every frame. Records follow, which only the layer above understands.
struct FrameHeader {
  static constexpr std::uint32_t kAckWanted = 1;
  static constexpr std::uint32_t kHello = 2;
  static constexpr std::uint32_t kControl = 4;

  ProcessId to;
  ProcessId from;
  /// Low half of the frame's number, from 1. In a control message, of the last frame's.
  std::uint32_t number;
  std::uint32_t ack;  ///< Low half of the last frame executed. Its replies are here or earlier.
  std::uint32_t flags;
  std::uint32_t unused;
};
static_assert(sizeof(FrameHeader) == 32);

/// Follows the header of a first frame, so that a target never has to look an origin up.
struct Hello {
  ProcInfo proc;
  fabric::Name name;
};
static_assert(sizeof(Hello) % 8 == 0);

/// A message between engines that takes no place in the stream, and so gets past one that is held up.
/// It follows a header and a hello.
struct ControlMessage {
  enum class Kind : std::uint32_t {
    ping,
    pong,
    dismissed,          ///< The sender has given the receiver up. The value is the Errc.
    endpoint_wanted,    ///< The sender needs an address for transfers.
    endpoint_granted,   ///< The value is the RMA endpoint's number, and its name follows.
    endpoint_revoked,   ///< The RMA endpoint with that number is to be closed.
    endpoint_released,  ///< The sender has nothing in flight to that RMA endpoint, and will send no more.
    message,            ///< What follows is for the layer above.
  };

  Kind kind;
  std::uint32_t value = 0;
};
static_assert(sizeof(ControlMessage) == 8);

/// The number nearest to `near` that ends in `low`.
constexpr std::uint64_t widen(std::uint32_t low, std::uint64_t near) noexcept {
  return near + static_cast<std::int32_t>(low - static_cast<std::uint32_t>(near));
}

/// A frame may exceed its payload by this much: its header, a hello, and a record's description.
inline constexpr std::size_t kFrameOverhead = 3 * kKiB;
/// The payload of a frame that fits a ring, and the eager size of most providers.
inline constexpr std::size_t kSmallPayload = 12 * kKiB;
/// Short enough that a local peer executes one frame while the next is filled.
inline constexpr std::size_t kRingBatch = 3 * kKiB;
/// The same two where each message costs a system call. The largest frame just fits two of the kernel's
/// 64 KiB packets; a few bytes more would cost a third.
inline constexpr std::size_t kLargePayload = 124 * kKiB;
inline constexpr std::size_t kLargeBatch = 60 * kKiB;

}  // namespace transom::progress
