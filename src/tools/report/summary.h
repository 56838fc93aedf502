#pragma once

#include <map>

#include "tools/report/job.h"
#include "tools/table.h"

namespace transom::tools {

/// By the rank that acts, and then by its peer.
using Matrix = std::map<std::pair<int, int>, std::uint64_t>;

struct Summary {
  explicit Summary(const Job& job);

  std::string headline;
  std::vector<Table> ending;  ///< They have rows only if the job was killed, and come first.
  std::vector<Table> tables;
  Matrix bytes;
  Matrix waited_ns;
  Matrix sync_waited_ns;  ///< Of that, for locks and other ranks' calls, in waits that have ended. The peer
                          ///< may be kNoRank.
};

/// To three digits, with a unit.
std::string size_text(std::uint64_t bytes);
std::string time_text(std::uint64_t nanoseconds);

}  // namespace transom::tools
