// Before a communicator's first window, the ranks' engines cannot reach each other, and a message of
// Transom's could match a receive of the program's. So each rank sends a byte to the next few by a sparse
// MPI_Ialltoallv, and sees in its buffer whose have come. The rank after one that is missing names it.

#include "host/first_window.h"

#include <algorithm>
#include <array>

#include "base/rank_list.h"
#include "host/support/errors.h"
#include "telemetry/trace.h"

namespace transom::host {
namespace {

constexpr int kMaxHeard = 7;

class Arrivals {
 public:
  explicit Arrivals(MPI_Comm comm) : comm_(comm) {
    check(PMPI_Comm_rank(comm, &rank_), "MPI_Comm_rank");
    check(PMPI_Comm_size(comm, &size_), "MPI_Comm_size");
    for (std::vector<int>* table : {&sends_, &receives_, &offsets_, &zeros_}) table->resize(size_);
    for (int distance = 1; distance <= heard(); ++distance) {
      sends_[(rank_ + distance) % size_] = receives_[before(distance)] = 1;
      offsets_[before(distance)] = distance;
    }
  }

  MPI_Request start() {
    MPI_Request request = MPI_REQUEST_NULL;
    check(PMPI_Ialltoallv(&mark_, sends_.data(), zeros_.data(), MPI_BYTE, marks_.data(), receives_.data(),
                          offsets_.data(), MPI_BYTE, comm_, &request),
          "MPI_Ialltoallv");
    return request;
  }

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
                        knows_all || absent.size() < kMaxHeard ? "" : ", and maybe more,",
                        absent.size() > 1 ? " have" : " has", " not entered ", current_call.name,
                        ", or not with Transom");
    return stall;
  }

 private:
  [[nodiscard]] int heard() const noexcept { return std::min(kMaxHeard, size_ - 1); }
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
  std::vector<int> sends_, receives_, offsets_, zeros_;
  char mark_ = 1;
  std::array<char, kMaxHeard + 1> marks_{};  ///< By distance.
};

/// Calls `review` after each test, with the time for which this process has been waiting and not stopped.
void await(MPI_Request request, const std::function<void(Duration)>& review) {
  constexpr Duration kLongestTurn = std::chrono::milliseconds(250);
  Duration waited{};
  Time last = Clock::now();
  for (int done = 0; check(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test"), done == 0;) {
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
  await(arrivals.start(), [&](Duration waited) {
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
  await(all, keep_trace);
}

}  // namespace transom::host
