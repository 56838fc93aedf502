#include "osc/diagnostics/diagnosis.h"

#include <algorithm>

#include "base/rank_list.h"
#include "osc/origin/target.h"

namespace transom::osc {
namespace {

std::string text_of(const Sample& sample) {
  const auto shown = std::min<std::size_t>(sample.count, sample.ranks.size());
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) text += concat(i != 0 ? "," : "", sample.ranks[i]);
  if (shown == 0) return "none";
  return shown < static_cast<std::size_t>(sample.count) ? text + ",..." : text;
}

RankList in_world(const Team& team, std::span<const int> ranks) {
  RankList list;
  for (const int rank : ranks) list.add(team.card(rank).world_rank);
  return list;
}

/// Names the ranks, of which the lowest in MPI_COMM_WORLD becomes the culprit.
std::string blame(Diagnosis& diagnosis, const Team& team, std::span<const int> ranks) {
  const auto lower = [&](int a, int b) { return team.card(a).world_rank < team.card(b).world_rank; };
  diagnosis.culprit = *std::min_element(ranks.begin(), ranks.end(), lower);
  const progress::Card& card = team.card(diagnosis.culprit);
  diagnosis.fields = card.fields();
  if (ranks.size() == 1) return concat("rank ", card.world_rank, " has");
  const RankList list = in_world(team, ranks);
  diagnosis.fields.add("peers", list);
  return concat("ranks ", list, " have");
}

Diagnosis of_ranks(const Team& team, const RollCall& call, std::span<const int> ranks, const char* status,
                   const char* omission) {
  std::vector<int> silent;
  std::copy_if(ranks.begin(), ranks.end(), std::back_inserter(silent),
               [&](int rank) { return call.finding(rank) == nullptr; });
  Diagnosis diagnosis;
  const std::string who = blame(diagnosis, team, ranks);
  const Finding* first = call.finding(diagnosis.culprit);
  diagnosis.culprit_lives = first != nullptr;
  diagnosis.quiet = first != nullptr && first->reported;
  if (silent.size() == ranks.size()) {
    diagnosis.fields.add("status", "no_reply");
    diagnosis.hint = who + " not answered: stopped, cut off or starved of time";
    return diagnosis;
  }
  diagnosis.fields.add("status", status);
  diagnosis.hint = concat(who, ' ', omission);
  if (!silent.empty()) diagnosis.fields.add("silent", in_world(team, silent));
  return diagnosis;
}

Diagnosis of_barrier(const Team& team, const Wait& wait, std::span<const int> awaited, const RollCall& call) {
  std::vector<int> absent;
  for (const int rank : call.asked()) {
    const Finding* finding = call.finding(rank);
    if (finding == nullptr || !finding->entered) absent.push_back(rank);
  }
  if (!absent.empty()) {
    Diagnosis diagnosis =
        of_ranks(team, call, absent, "not_entered",
                 wait.subject == Subject::fence ? "not entered MPI_Win_fence" : "not entered MPI_Win_free");
    // A rank in the first round has the whole picture, but cannot know of one that fell silent later.
    diagnosis.quiet |= wait.round != 0 && diagnosis.culprit_lives;
    return diagnosis;
  }
  const Finding* sender = call.finding(awaited.front());
  if (sender != nullptr && sender->signalled) {
    return of_ranks(team, call, awaited, "congested",
                    "entered, but its word of that is behind other traffic");
  }
  Diagnosis diagnosis = of_ranks(team, call, awaited, "relayed", "entered, and is waiting for another rank");
  diagnosis.quiet = true;
  return diagnosis;
}

Diagnosis of_holder(const Origin& origin, const Wait& wait, int target, const Finding& finding) {
  const int holder = finding.holders.ranks.front();
  const int owner = origin.team.card(target).world_rank;
  Diagnosis diagnosis{{}, {}, target, true, finding.verdict, finding.reported};
  Fields& fields = diagnosis.fields;
  fields.add("peer", holder).add("peer_host", finding.holder_host.view());
  if (finding.holders.count > 1) fields.add("peers", text_of(finding.holders));
  fields.add("target", owner).add("status", finding.holder_silent ? "holder_silent" : "lock_held");
  if (wait.subject == Subject::lock) {
    fields.add("lock", finding.exclusive ? "exclusive" : "shared").add("queue", text_of(finding.queue));
  }
  diagnosis.hint =
      concat("rank ", holder,
             wait.subject == Subject::lock ? " holds the lock on rank " : " is within an accumulate on rank ",
             owner);
  if (finding.verdict == Errc::transport) {
    diagnosis.hint += ", and has died while changing it";
  } else if (finding.holder_silent) {
    diagnosis.hint += ", and is stopped or cut off";
  }
  return diagnosis;
}

Diagnosis of_target(const Origin& origin, const Wait& wait, const Target& target, const RollCall& call) {
  const std::span<const int> ranks(&target.rank, 1);
  const Finding* finding = call.finding(target.rank);
  if (finding != nullptr && finding->verdict == Errc::invalid_key) {
    Diagnosis diagnosis = of_ranks(origin.team, call, ranks, "freed", "freed the window");
    diagnosis.verdict = finding->verdict;
    return diagnosis;
  }
  if (wait.subject == Subject::post) {
    return of_ranks(origin.team, call, ranks, "no_post", "not called MPI_Win_post");
  }
  if (finding != nullptr && finding->holders.count > 0) return of_holder(origin, wait, target.rank, *finding);
  Diagnosis diagnosis = of_ranks(origin.team, call, ranks, "congested", "not yet worked off what was sent");
  if (target.peer != nullptr) {
    diagnosis.fields.add("backlog_bytes", target.peer->credits.spent() + target.peer->bytes_in_flight);
  }
  if (finding != nullptr) diagnosis.fields.add("senders", finding->senders);
  return diagnosis;
}

}  // namespace

Diagnosis diagnose(Lock& lock, Origin& origin, const Wait& wait, std::span<const int> awaited,
                   const RollCall& call) {
  Diagnosis diagnosis;
  if (wait.in_barrier()) {
    diagnosis = of_barrier(origin.team, wait, awaited, call);
  } else if (wait.subject == Subject::complete) {
    diagnosis = of_ranks(origin.team, call, awaited, "no_complete", "not called MPI_Win_complete");
  } else if (wait.subject == Subject::lease) {
    diagnosis = of_ranks(origin.team, call, awaited, "in_use", "a transfer to the memory under way");
  } else {
    diagnosis = of_target(origin, wait, origin.reach(lock, awaited.front()), call);
  }
  diagnosis.fields.add(origin.reach(lock, diagnosis.culprit).fields());
  return diagnosis;
}

}  // namespace transom::osc
