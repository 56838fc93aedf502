#pragma once

#include <set>
#include <utility>

#include "base/log.h"
#include "races/checker/tally.h"
#include "races/exchange/sites.h"
#include "races/model/access.h"
#include "races/watch/watch.h"

namespace transom::races {

/// Writes the line of each race, once in the job for a pair of places, and the summary. Needs the checker's
/// lock.
class Reporter {
 public:
  /// Gives the fields that tell where in this process an address is.
  using Describe = std::function<Fields(WindowId, Address)>;

  Reporter(int rank, const Timeline& timeline, Board& board, Sites& sites, Tally& tally, Describe describe,
           bool aborts)
      : rank_(rank),
        timeline_(timeline),
        board_(board),
        sites_(sites),
        tally_(tally),
        describe_(std::move(describe)),
        aborts_(aborts) {}

  void note(const Access& a, const Access& b, const Bounds& bytes);
  /// Reports what has been noted. That calls MPI, which not every thread may.
  void flush() {
    for (const Race& race : std::exchange(noted_, {})) report(race);
  }
  /// Collective.
  void summarize(const Watch& watch) const;

 private:
  struct Race {
    Access first;
    Access second;
    Bounds bytes;
  };

  void report(const Race& race);

  int rank_;
  const Timeline& timeline_;
  Board& board_;
  Sites& sites_;
  Tally& tally_;
  Describe describe_;
  bool aborts_;
  std::set<std::array<int, 4>> seen_;  ///< Ranks and sites.
  std::vector<Race> noted_;
};

}  // namespace transom::races
