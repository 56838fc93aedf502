// Before a communicator's first window, the ranks' engines cannot reach each other, and a message of
// Transom's could match a receive of the program's. So each rank sends a byte to the next by a sparse
// MPI_Ialltoallv, and sees in its buffer whether its predecessor's has come. A small communicator does that
// for every distance.

#include "host/first_window.h"

#include <algorithm>
#include <array>

#include "base/rank_list.h"
#include "host/support/errors.h"
#include "host/support/world.h"
#include "telemetry/trace.h"

namespace transom::host {
namespace {

/// Up to this size, each rank hears from all.
constexpr int kSmall = 8;

class Arrivals {
 public:
  /// Starts a call for each distance. In one call, MPICH would let a missing rank hold up the others' bytes.
  explicit Arrivals(MPI_Comm comm) : comm_(comm) {
    check(PMPI_Comm_rank(comm, &rank_), "MPI_Comm_rank");
    check(PMPI_Comm_size(comm, &size_), "MPI_Comm_size");
    // The counts of all calls are views of one table, with a single 1 in its middle.
    counts_.resize(2 * static_cast<std::size_t>(size_));
    zeros_.resize(size_);
    counts_[size_] = 1;
    for (int distance = 1; distance <= heard(); ++distance) {
      check(PMPI_Ialltoallv(&mark_, &counts_[size_ - (rank_ + distance) % size_], zeros_.data(), MPI_BYTE,
                            &marks_[distance], &counts_[size_ - before(distance)], zeros_.data(), MPI_BYTE,
                            comm_, &requests.emplace_back()),
            "MPI_Ialltoallv");
    }
  }
  Arrivals(const Arrivals&) = delete;
  Arrivals& operator=(const Arrivals&) = delete;

  std::vector<MPI_Request> requests;

  /// Nothing if another rank is to report.
  [[nodiscard]] std::optional<osc::Stall> stall() const {
    const bool knows_all = heard() == size_ - 1;
    osc::Stall stall;
    RankList absent;
    for (int distance = 1; distance <= heard(); ++distance) {
      const int other = world_rank(before(distance));
      const bool came = marks_[distance] != 0;
      if (came && (knows_all ? before(distance) < rank_ : distance == 1)) return std::nullopt;
      if (knows_all) stall.places[other] = came ? current_call.name : "no window yet";
      if (came) continue;
      absent.add(other);
      if (stall.peer == kNoRank || other < stall.peer) stall.peer = other;
    }
    if (absent.size() == 0) return std::nullopt;
    if (knows_all) stall.places[world_rank(rank_)] = current_call.name;
    stall.fields.add("peer", stall.peer);
    if (absent.size() > 1) stall.fields.add("peers", absent);
    stall.fields.add("status", "not_entered");
    stall.hint = concat("waiting for the other ranks: ", absent.size() > 1 ? "ranks " : "rank ", absent,

                        absent.size() > 1 ? " have" : " has", " not entered ", current_call.name,
                        ", or not with Transom", knows_all ? "" : "; those before it may be missing too");
    return stall;
  }

 private:
  [[nodiscard]] int heard() const noexcept { return size_ <= kSmall ? size_ - 1 : 1; }
  [[nodiscard]] int before(int distance) const noexcept { return (rank_ + size_ - distance) % size_; }

  /// The communicator's own rank for a process that is in no MPI_COMM_WORLD of this one's.
  [[nodiscard]] int world_rank(int rank) const {
    if (!has_world()) return rank;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    int found = MPI_UNDEFINED;
    PMPI_Comm_group(comm_, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &rank, world, &found);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    return found != MPI_UNDEFINED ? found : rank;
  }

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<int> counts_;
  std::vector<int> zeros_;
  char mark_ = 1;
  std::array<char, kSmall> marks_{};  ///< By distance.
};

/// Calls `review` after each test, with the time for which this process has been waiting and not stopped.
void await(std::vector<MPI_Request> requests, const std::function<void(Duration)>& review) {
  constexpr Duration kLongestTurn = std::chrono::milliseconds(250);
  const int count = static_cast<int>(requests.size());
  Duration waited{};
  Time last = Clock::now();
  for (int done = 0;
       check(PMPI_Testall(count, requests.data(), &done, MPI_STATUSES_IGNORE), "MPI_Testall"), done == 0;) {
    std::this_thread::yield();
    const Time now = Clock::now();
    review(waited += std::min(now - std::exchange(last, now), kLongestTurn));
  }
}

}  // namespace

void await_all_ranks(MPI_Comm comm, Process* process) {
  Arrivals arrivals(comm);
  Duration next_warning = process != nullptr ? process->runtime.settings().warn_after : Duration::max();
  Duration next_note{};
  // No progress thread may be there yet to keep the trace up.
  const auto keep_trace = [&](Duration waited) {
    if (process == nullptr || !trace::recorder.on() || waited < next_note) return;
    next_note = waited + std::chrono::milliseconds(100);
    trace::recorder.note_alive();
    process->hangs.server.trace_sites();
  };
  await(arrivals.requests, [&](Duration waited) {
    keep_trace(waited);
    if (waited < next_warning) return;
    next_warning = 2 * waited;
    std::optional<osc::Stall> stall = arrivals.stall();
    if (!stall) return;
    stall->fields.add("waited_s", in_seconds(waited)).add("call", current_call.name);
    stall->stack = current_stack();
    stall->waited = waited;
    process->hangs.reporter.report(*stall);
  });
  next_note = {};
  MPI_Request all = MPI_REQUEST_NULL;
  check(PMPI_Ibarrier(comm, &all), "MPI_Ibarrier");
  await({all}, keep_trace);
}

}  // namespace transom::host
