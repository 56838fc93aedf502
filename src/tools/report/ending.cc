#include "tools/report/ending.h"

#include <algorithm>

#include "base/text.h"

namespace transom::tools {
namespace {

using trace::Event;

bool is_open(const Event& event) {
  return event.type == trace::Type::wait && event.waited_ns == trace::kStillWaiting;
}

std::string at(const std::string& what, const std::string& site) {
  return site.empty() ? what : concat(what, " at ", site);
}

}  // namespace

Ending::Ending(const Job& job) : job_(job) {
  job.for_each_event([&](int rank, const Event& event) {
    if (event.type != trace::Type::key) last_events_[rank] = event;
    if (is_open(event)) open_waits_[rank] = event;
  });
  // The trace does not have a wait's communicator, so the world stands for it.
  constexpr int kMaxRanks = 1 << 22;
  for (const auto& [waiter, wait] : open_waits_) {
    if (!is_in_host(wait) || absent_.contains(wait.detail)) continue;
    RankList& absent = absent_[wait.detail];
    for (int rank = 0; rank < std::min(job.size(), kMaxRanks); ++rank) {
      const bool finished = job.ranks().contains(rank) && job.ranks().at(rank).header.finished != 0;
      if (!finished && !is_in(rank, wait)) absent.add(rank);
    }
  }
}

bool Ending::is_in(int rank, const Event& wait) const {
  return open_waits_.contains(rank) && open_waits_.at(rank).detail == wait.detail;
}

int Ending::cause_of(int rank, const Event& wait) const {
  const auto reason = static_cast<WaitReason>(wait.detail);
  if (!is_open(wait) || (reason != WaitReason::fence && reason != WaitReason::close)) return wait.peer;
  // Each hop goes to an earlier round of the barrier.
  constexpr int kMaxHops = 64;
  int cause = wait.peer;
  for (int hops = 0; hops < kMaxHops && cause != rank && is_in(cause, wait); ++hops)
    cause = open_waits_.at(cause).peer;
  return cause != rank ? cause : wait.peer;
}

std::string Ending::causes_of(int rank, const Event& wait) const {
  const int cause = cause_of(rank, wait);
  return cause != kNoRank                                 ? concat(cause)
         : is_open(wait) && absent_.contains(wait.detail) ? concat(absent_.at(wait.detail))
                                                          : "";
}

std::string Ending::place_of(int number, const Job::Rank& rank) const {
  if (rank.header.finished != 0) return "finished";
  const auto last = last_events_.find(number);
  if (open_waits_.contains(number)) {
    const Event& wait = open_waits_.at(number);
    return at(concat("waiting in ", kWaitReasonNames.at(wait.detail)), job_.site(number, wait));
  }
  const std::string site = job_.site(number, trace::kNoPlace);
  if (!site.empty() && (last == last_events_.end() || rank.found_ns > last->second.time_ns)) {
    const std::string call = job_.call(number, trace::kNoPlace);
    return at(call == "none" ? "outside MPI" : call.empty() ? "in MPI" : call, site);
  }
  if (last == last_events_.end()) return "no event";
  const Event& event = last->second;
  return at(concat("after ", event.type == trace::Type::wait ? kWaitReasonNames.at(event.detail)
                                                             : trace::kOperationNames.at(event.detail)),
            job_.site(number, event));
}

Table Ending::places() const {
  Table table{"Where the ranks were last", {"ranks", "place"}};
  std::map<std::string, RankList> groups;
  for (const auto& [number, rank] : job_.ranks()) groups[place_of(number, rank)].add(number);
  if (groups.size() == 1 && groups.contains("finished")) return table;
  std::vector<std::pair<std::string, RankList>> sorted(groups.begin(), groups.end());
  std::ranges::stable_sort(sorted, {}, [](const auto& group) { return group.second.size(); });
  for (const auto& [place, ranks] : sorted) table.rows.push_back({concat(ranks), place});
  return table;
}

}  // namespace transom::tools
