#pragma once

#include <array>
#include <cstdint>

namespace transom::races {

/// What one rank has to say in the summary, which adds the ranks up.
struct Tally {
  /// Ways of ordering that are not followed.
  enum Unfollowed : std::uint8_t {
    other_jobs,
    shared_memory,
    persistent_collectives,
    partitioned_messages,
    unmatched_messages,
    fortran_notifications,
    threads,
    unfollowed_kinds,
  };

  std::int64_t races = 0;
  std::int64_t operations = 0;
  std::int64_t loads_and_stores = 0;
  std::int64_t signals = 0;    ///< Conflicts that were taken for a flag and its reader.
  std::int64_t unchecked = 0;  ///< Accesses after an order that was not followed.
  std::int64_t dropped = 0;    ///< Accesses that were forgotten too early, or in part.
  std::int64_t unwatched = 0;  ///< Stretches between two MPI calls whose loads and stores were not all seen.
  std::array<std::int64_t, unfollowed_kinds> unfollowed{};
};

}  // namespace transom::races
