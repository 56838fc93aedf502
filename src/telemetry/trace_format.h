// The file that a rank writes under TRANSOM_TRACE: a header, then two rings of events, all little-endian.
//
// Users keep these files. Every version must stay readable, so no number here may change its meaning.
// Version 1 has no places, no windows, no waits in the host MPI, and a wait's `peer` is the rank that owed
// the answer.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/bytes.h"
#include "base/slot_table.h"
#include "telemetry/route.h"

namespace transom::trace {

inline constexpr std::array kMagic{'T', 'R', 'A', 'N', 'S', 'O', 'M', '\n'};
inline constexpr std::uint32_t kVersion = 2;

/// Rare events have a ring of their own, so that a flood of operations does not push them out.
enum Ring : std::uint8_t { kRare, kFrequent, kRings };

struct Header {
  std::array<char, 8> magic = kMagic;
  std::uint32_t version = kVersion;
  std::uint32_t finished = 0;  ///< The rank has come to MPI_Finalize.
  std::int32_t rank = 0;
  std::int32_t ranks = 0;     ///< Zero if there is no MPI_COMM_WORLD.
  std::int64_t start_ns = 0;  ///< Since 1970, by the node's clock.
  std::array<std::uint64_t, kRings> capacity{};
  std::array<std::uint64_t, kRings> written{};
  FixedText<64> host;
  std::int64_t alive_ns = 0;  ///< How long after the start the rank is known to have run.
  std::array<std::uint64_t, 15> unused{};
};

enum class Type : std::uint8_t {
  operation,
  wait,
  key,
  name,
  place,   ///< A piece of a call's name, a tab and a site. Its `peer` is the place's number.
  window,  ///< One has been created. Its `detail` is 1 for MPI_Win_create, and 0 for the other calls.
};

/// The number of the place at which the rank was found when another asked, and of an unknown one in other
/// events.
inline constexpr std::uint32_t kNoPlace = 0;

inline constexpr std::array kOperationNames{"put", "get", "accumulate", "get_accumulate"};

enum class KeyStep : std::uint8_t { created, published, received, first_used, closed, used };

inline constexpr std::array kKeyStepNames{"created", "published", "received", "first_used", "closed", "used"};

inline constexpr std::int64_t kStillWaiting = -1;

struct Event {
  struct Key {
    std::uint64_t value;
    std::uint64_t generation;
    std::uint64_t offset;
    std::uint64_t bytes;  ///< The bytes used, or else those that the key covers.
  };

  struct Act {
    std::uint64_t amount;  ///< `bytes` or `waited_ns`.
    std::uint64_t place;
  };

  Event() = default;

  template <class Detail>
  Event(Type of_type, Detail with_detail, Route by_route, std::int32_t with_peer, Handle on_window) noexcept
      : type(of_type),
        detail(static_cast<std::uint8_t>(with_detail)),
        route(by_route),
        peer(with_peer),
        window(on_window) {}

  std::uint64_t number = 0;  ///< In its ring, from 1. Zero while the event is being written.
  std::int64_t time_ns = 0;  ///< Since the header's start.
  Type type{};
  std::uint8_t detail = 0;  ///< By type: which operation, a WaitReason, a KeyStep, or which piece of a text.
  Route route{};
  std::uint8_t holder_unknown = 0;  ///< Of a wait for a lock, whose `peer` is then the target.
  std::int32_t peer = 0;            ///< The target, the cause of a wait or kNoRank, or the key's owner.
  Handle window = Handle::none;     ///< This rank's handle; for a key, its owner's.
  union {
    Key key{};
    Act act;  ///< Of an operation, a wait or a window.
    std::uint64_t bytes;
    std::int64_t waited_ns;
    std::array<char, 32> text;
  };
};

static_assert(sizeof(Header) == 256 && sizeof(Event) == 64 && std::endian::native == std::endian::little);

}  // namespace transom::trace
