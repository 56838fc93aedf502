// What the replies of other ranks come to, in the words of a log line.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/log.h"
#include "osc/protocol/location.h"

namespace transom::osc {

/// A rank that waits, and for whom.
struct Waiter {
  int rank;
  int awaited;
  std::uint64_t barrier = 0;  ///< As in LocationReply.
};

/// Returns nothing for a rank that does not answer.
using AskRank = std::function<std::optional<LocationReply>(int rank, bool with_place)>;

/// Follows the waits from one rank to the next. Returns `peer_call` and `peer_site`; and `cycle`, or `chain`
/// with the place at which it ends, if that is within `max_hops`.
Fields follow_waits(const Waiter& first, std::size_t max_hops, const AskRank& ask);

/// As "MPI_Barrier at main.c:41".
std::string place_text(const LocationReply& reply);

/// As "0-1,3: MPI_Win_fence at main.c:42; 2: MPI_Barrier at main.c:41". Of many places, it keeps the
/// commonest and the rarest.
std::string group_by_place(const std::map<int, std::string>& places);

}  // namespace transom::osc
