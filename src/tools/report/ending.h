// How a job that was killed has ended.
#pragma once

#include "base/rank_list.h"
#include "tools/report/job.h"
#include "tools/table.h"

namespace transom::tools {

/// True for a wait in a window's creation or in MPI_Finalize.
inline bool is_in_host(const trace::Event& wait) {
  const auto reason = static_cast<WaitReason>(wait.detail);
  return reason == WaitReason::create || reason == WaitReason::finalize;
}

class Ending {
 public:
  explicit Ending(const Job& job);

  /// The rank at fault for one of `rank`'s waits; kNoRank if there is none. A fence that never ended is
  /// followed to a rank that is not in it.
  [[nodiscard]] int cause_of(int rank, const trace::Event& wait) const;
  /// The same for a cell, where several may be at fault.
  [[nodiscard]] std::string causes_of(int rank, const trace::Event& wait) const;
  /// The ranks, grouped by where they were last. No rows if all have finished.
  [[nodiscard]] Table places() const;

 private:
  [[nodiscard]] bool is_in(int rank, const trace::Event& wait) const;
  [[nodiscard]] std::string place_of(int number, const Job::Rank& rank) const;

  const Job& job_;
  std::map<int, trace::Event> open_waits_;  ///< The newest of each rank.
  std::map<int, trace::Event> last_events_;
  std::map<std::uint8_t, RankList> absent_;  ///< By the WaitReason of a wait in the host MPI.
};

}  // namespace transom::tools
