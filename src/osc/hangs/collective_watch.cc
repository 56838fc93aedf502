#include "osc/hangs/collective_watch.h"

#include <algorithm>

#include "base/rank_list.h"
#include "telemetry/trace.h"

namespace transom::osc {
namespace {

/// A creation is known by its communicator's fingerprint, which is odd.
constexpr std::uint64_t kFinalizing = 2;

Stall of_absent(const CommContext& comm, const char* call, const std::vector<int>& absent,
                const LocationClient::Replies& replies) {
  Stall stall;
  if (absent.empty()) {
    stall.fields.add("status", "in_host");
    stall.hint = concat("all ", replies.size(), " ranks that were asked have entered ", call,
                        ", and the host MPI has not finished it");
    return stall;
  }
  RankList all;
  RankList silent;
  for (const int rank : absent) {
    all.add(rank);
    if (!replies.contains(rank)) silent.add(rank);
  }
  stall.peer = std::ranges::min(absent);
  stall.fields = std::ranges::find(comm.procs(), stall.peer, &progress::ProcInfo::world_rank)->fields();
  if (all.size() > 1) stall.fields.add("peers", all);
  const bool none_answers = silent.size() == all.size();
  stall.fields.add("status", none_answers ? "no_reply" : "not_entered");
  if (!none_answers && silent.size() != 0) stall.fields.add("silent", silent);
  stall.hint =
      concat(all.size() > 1 ? "ranks " : "rank ", all, all.size() > 1 ? " have" : " has",
             none_answers ? " not answered: ended, stopped or cut off" : concat(" not entered ", call));
  return stall;
}

/// Ranks outside the communicator cannot be asked.
Stall of_unknown(const CommContext& comm, int world_size) {
  std::vector<bool> inside(world_size);
  for (const progress::ProcInfo& proc : comm.procs()) {
    if (proc.world_rank >= 0 && proc.world_rank < world_size) inside[proc.world_rank] = true;
  }
  RankList outside;
  for (int rank = 0; rank < world_size; ++rank) {
    if (!inside[rank]) outside.add(rank);
  }
  Stall stall;
  stall.fields.add("peers", outside).add("status", "not_entered");
  stall.hint = concat("any of the ranks ", outside,
                      " may not have entered MPI_Finalize; they have had no window with all the others");
  return stall;
}

}  // namespace

void CollectiveWatch::tick() {
  const Duration now = runtime_.engine().watchdog().awake();
  for (Entry& entry : entries_) {
    const Duration waited = now - entry.start;
    if (!entry.comm || waited < entry.next_warning) continue;
    entry.next_warning = 2 * waited;
    reporter_.investigate(
        [this, wait = *entry.wait, comm = entry.comm, waited] { return examine(wait, *comm, waited); });
  }
}

bool CollectiveWatch::is_open(const OpenWait& wait) const {
  const Lock lock = runtime_.engine().lock();
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.wait->collective == wait.collective && entry.wait->stack == wait.stack;
  });
}

std::optional<Stall> CollectiveWatch::examine(const OpenWait& wait, const CommContext& comm,
                                              Duration waited) {
  std::vector<int> ranks = ranks_to_ask(comm);
  // In a huge communicator, the first rank's sample may miss what another rank has found.
  const bool apart = comm.rank() != 0 && ranks.size() < comm.procs().size();
  if (comm.rank() != 0) {
    const int before = comm.proc(comm.rank() - 1).world_rank;
    const std::optional<LocationReply> reply = client_.ask(before, {});
    if (reply && reply->collective == wait.collective) return std::nullopt;
    if (std::ranges::count(ranks, before) == 0) ranks.push_back(before);
  }
  if (!client_.claim(comm, comm.fingerprint() + wait.collective + (apart ? 1 : 0), waited))
    return std::nullopt;
  const int last = comm.proc(comm.size() - 1).world_rank;  // It is nobody's predecessor.
  if (std::ranges::count(ranks, last) == 0) ranks.push_back(last);
  const LocationClient::Replies replies = client_.ask(ranks, {}, {});
  if (!is_open(wait)) return std::nullopt;
  std::erase_if(ranks, [&](int rank) {
    return replies.contains(rank) && replies.at(rank).collective == wait.collective;
  });
  const bool others_may_lag =
      ranks.empty() && wait.collective == kFinalizing && comm.size() < runtime_.world_size();
  Stall stall =
      others_may_lag ? of_unknown(comm, runtime_.world_size()) : of_absent(comm, wait.call, ranks, replies);
  stall.fields.add("waited_s", in_seconds(waited)).add("call", wait.call);
  stall.hint = "waiting for the other ranks: " + stall.hint;
  stall.stack = wait.stack;
  stall.waited = waited;
  return stall;
}

CollectiveWait::CollectiveWait(CollectiveWatch& watch, WaitReason reason, Directory::Comm comm)
    : watch_(watch) {
  const std::uint64_t name = reason == WaitReason::finalize ? kFinalizing : comm ? comm->fingerprint() : 0;
  const OpenWait wait{.call = current_call.name, .stack = current_stack(), .collective = name};
  const std::uint64_t event =
      trace::recorder.begin_wait(reason, Route::sync, kNoRank, Handle::none, wait.stack);
  Runtime& runtime = watch.runtime_;
  const Lock lock = runtime.engine().lock();
  std::list<OpenWait>& waits = watch.server_.waits;
  entry_ = watch.entries_.insert(watch.entries_.end(),
                                 {waits.insert(waits.end(), wait), std::move(comm), event,
                                  runtime.engine().watchdog().awake(), runtime.settings().warn_after});
}

CollectiveWait::~CollectiveWait() {
  const Directory::Comm comm = entry_->comm;  // Not to be destroyed under the lock.
  if (entry_->event != 0) trace::recorder.end_wait(entry_->event);
  const Lock lock = watch_.runtime_.engine().lock();
  watch_.server_.waits.erase(entry_->wait);
  watch_.entries_.erase(entry_);
}

}  // namespace transom::osc
