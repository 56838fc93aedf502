// How a rank finds out where another is in the program. Both are control messages, and need no window.
//
//   asker -> rank  LocationQuery
//   rank -> asker  LocationReply  at once, from its engine
//   rank -> asker  LocationReply  again with the place, if that was wanted and had to be looked up
#pragma once

#include "base/bytes.h"
#include "base/slot_table.h"
#include "telemetry/route.h"

namespace transom::osc {

struct LocationQuery {
  static constexpr std::uint64_t kMaxWordBytes = 16;

  Handle inbox = Handle::none;
  std::int32_t asked = 0;  ///< In MPI_COMM_WORLD, as all ranks here.
  bool wants_place = false;
  std::array<std::uint8_t, 3> unused{};
  std::uint64_t topic = 0;  ///< If not zero, the asker means to report on that, unless another rank has.
  std::int64_t waited_ns = 0;
  Handle window = Handle::none;  ///< If set, the asker wants a digest of this word of it.
  std::int64_t offset = 0;
  std::uint64_t bytes = 0;
};

struct LocationReply {
  Handle inbox = Handle::none;
  std::int32_t asked = 0;
  std::int32_t awaited = kNoRank;  ///< The rank that it waits for.
  std::uint64_t barrier = 0;       ///< Names the fence that it waits in; zero for none.
  std::uint64_t collective = 0;    ///< See CollectiveWait.
  std::uint64_t digest = 0;
  bool looking = false;  ///< Another reply will follow.
  bool granted = false;  ///< The asker is to report on the topic.
  FixedText<38> call;
  FixedText<128> site;
};

// Control messages are told apart by their sizes; see status.h.
static_assert(sizeof(LocationQuery) == 56 && sizeof(LocationReply) == 208);

}  // namespace transom::osc
