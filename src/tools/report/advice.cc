// What the program could do better, where the trace shows it.

#include <algorithm>

#include "base/text.h"
#include "tools/report/views.h"

namespace transom::tools {
namespace {

using trace::Event;

constexpr std::uint64_t kSmallBytes = 1024;
/// Fewer operations than this are not worth a change.
constexpr std::uint64_t kMany = 100;

std::string at_site(const std::string& site) { return site.empty() ? "" : " at " + site; }

/// Small operations that were each waited for before the next was issued.
class LoneOperations {
 public:
  void note(const Job& job, int rank, const Event& event) {
    if (rank != std::exchange(rank_, rank)) issued_ = 0;
    if (event.type == trace::Type::operation) {
      last_ = event;
      ++issued_;
      if (is_small(event)) ++tallies_[key(job, rank, event)].all;
      return;
    }
    if (event.route == Route::sync || event.waited_ns < 0) return;
    if (std::exchange(issued_, 0) != 1 || !is_small(last_)) return;
    Tally& tally = tallies_[key(job, rank, last_)];
    ++tally.lone;
    tally.waited_ns += event.waited_ns;
  }

  void advise(std::vector<std::string>& advice) const {
    for (const auto& [key, tally] : tallies_) {
      if (tally.lone < kMany || 4 * tally.lone < 3 * tally.all) continue;
      advice.push_back(concat("A flush follows every small ", trace::kOperationNames.at(key.second),
                              at_site(key.first), ", ", tally.lone, " times and for ",
                              time_text(tally.waited_ns),
                              ". Issue many and flush once, if their order allows it."));
    }
  }

 private:
  using Key = std::pair<std::string, std::uint8_t>;
  struct Tally {
    std::uint64_t all = 0;
    std::uint64_t lone = 0;
    std::uint64_t waited_ns = 0;
  };

  /// What fetches usually needs its result at once.
  static bool is_small(const Event& event) {
    const std::string_view name = trace::kOperationNames.at(event.detail);
    return event.bytes <= kSmallBytes && (name == "put" || name == "accumulate");
  }
  static Key key(const Job& job, int rank, const Event& event) {
    return {job.site(rank, event), event.detail};
  }

  std::map<Key, Tally> tallies_;
  int rank_ = kNoRank;
  Event last_;
  std::uint64_t issued_ = 0;  ///< Since the last wait.
};

/// Operations within a node that could not use mapped memory, by where their window was created.
class UnmappedWindows {
 public:
  void note(const Job& job, int rank, const Event& event) {
    if (event.type != trace::Type::operation || (event.route != Route::frames && event.route != Route::cma))
      return;
    const Job::Rank& origin = job.ranks().at(rank);
    const auto target = job.ranks().find(event.peer);
    const auto window = origin.created.find(event.window);
    if (window != origin.created.end() && target != job.ranks().end() &&
        target->second.header.host == origin.header.host)
      ++operations_[window->second != trace::kNoPlace ? job.site(rank, window->second) : ""];
  }

  void advise(std::vector<std::string>& advice) const {
    for (const auto& [site, operations] : operations_) {
      if (operations < kMany) continue;
      advice.push_back(concat(
          operations, " operations within a node went to a window from MPI_Win_create", at_site(site),
          ". With MPI_Win_allocate, or memory from MPI_Alloc_mem, they would be plain loads and stores."));
    }
  }

 private:
  std::map<std::string, std::uint64_t> operations_;
};

/// Between two ranks, one always causes most of the waiting, so it must cost a tenth of the job's time too.
void advise_on_straggler(const Job& job, const Summary& summary, std::vector<std::string>& advice) {
  std::map<int, double> caused;
  double all = 0;
  for (const auto& [pair, nanoseconds] : summary.sync_waited_ns) {
    caused[pair.second] += static_cast<double>(nanoseconds);
    all += static_cast<double>(nanoseconds);
  }
  const double job_ns = static_cast<double>(job.end_ns()) * static_cast<double>(job.ranks().size());
  for (const auto& [rank, nanoseconds] : caused) {
    if (rank == kNoRank || nanoseconds < 0.75 * all || nanoseconds <= job_ns / 10) continue;
    advice.push_back(concat(
        "Rank ", rank, " caused ", static_cast<int>(100 * nanoseconds / all),
        "% of the waiting for other ranks. Give it less work, or have it hold its locks for less time."));
  }
}

}  // namespace

std::vector<std::string> advice_on(const Job& job, const Summary& summary) {
  LoneOperations lone;
  UnmappedWindows unmapped;
  job.for_each_event([&](int rank, const Event& event) {
    if (event.type == trace::Type::key) return;
    lone.note(job, rank, event);
    unmapped.note(job, rank, event);
  });
  std::vector<std::string> advice;
  advise_on_straggler(job, summary, advice);
  lone.advise(advice);
  unmapped.advise(advice);
  return advice;
}

}  // namespace transom::tools
