// System V shared memory. Unlike a nameless file, a segment takes no descriptor, is not subject to the limit
// on file sizes, and opens without the right to trace its owner. But a node has only some thousands of
// segments.
#pragma once

#include <cstdint>
#include <optional>

#include "mr/shm/mapping.h"

namespace transom::mr {

struct Segment {
  int id;
  int creator;  ///< The creator's process id here; zero if it is in another PID namespace.
  Mapping mapping;
};

/// Zeroed memory that vanishes with its last mapping. Nothing if the system has no segment to give.
std::optional<Segment> create_segment(std::uint64_t bytes, std::uint64_t token);

/// False once the node has used half of its segments. The rest is for the host MPI, and for what we cannot do
/// without.
bool segments_plentiful() noexcept;

/// Maps a whole segment. Nothing unless the segment was created with `token`: in another IPC namespace, the
/// id may name any segment. Throws if this process has no room for the mapping.
std::optional<Segment> open_segment(int id, std::uint64_t token);

}  // namespace transom::mr
