#include "osc/diagnostics/diagnosis.h"

#include <algorithm>

#include "base/rank_list.h"

namespace transom::osc {
namespace {

std::string text_of(const Sample& sample) {
  const auto shown = std::min<std::size_t>(sample.count, sample.ranks.size());
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) text += concat(i != 0 ? "," : "", sample.ranks[i]);
  if (shown == 0) return "none";
  return shown < static_cast<std::size_t>(sample.count) ? text + ",..." : text;
}

RankList in_world(const CommContext& comm, std::span<const int> ranks) {
  RankList list;
  for (const int rank : ranks) list.add(comm.proc(rank).world_rank);
  return list;
}

/// Names the ranks, of which the lowest in MPI_COMM_WORLD becomes the culprit.
std::string blame(Diagnosis& diagnosis, const CommContext& comm, std::span<const int> ranks) {
  const auto lower = [&](int a, int b) { return comm.proc(a).world_rank < comm.proc(b).world_rank; };
  diagnosis.culprit = *std::min_element(ranks.begin(), ranks.end(), lower);
  const progress::ProcInfo& proc = comm.proc(diagnosis.culprit);
  diagnosis.peer = proc.world_rank;
  diagnosis.fields = proc.fields();
  if (ranks.size() == 1) return concat("rank ", proc.world_rank, " has");
  const RankList list = in_world(comm, ranks);
  diagnosis.fields.add("peers", list);
  return concat("ranks ", list, " have");
}

Diagnosis of_ranks(const CommContext& comm, const StatusPoll& poll, std::span<const int> ranks,
                   const char* status, const char* omission) {
  std::vector<int> silent;
  std::copy_if(ranks.begin(), ranks.end(), std::back_inserter(silent),
               [&](int rank) { return poll.reply(rank) == nullptr; });
  Diagnosis diagnosis;
  const std::string who = blame(diagnosis, comm, ranks);
  const StatusReply* first = poll.reply(diagnosis.culprit);
  diagnosis.culprit_lives = first != nullptr;
  diagnosis.quiet = first != nullptr && first->reported;
  if (silent.size() == ranks.size()) {
    diagnosis.fields.add("status", "no_reply");
    diagnosis.hint = who + " not answered: stopped, cut off or starved of time";
    return diagnosis;
  }
  diagnosis.fields.add("status", status);
  diagnosis.hint = concat(who, ' ', omission);
  if (!silent.empty()) diagnosis.fields.add("silent", in_world(comm, silent));
  return diagnosis;
}

Diagnosis of_barrier(const CommContext& comm, std::span<const int> awaited, const StatusPoll& poll) {
  std::vector<int> absent;
  for (const int rank : poll.asked()) {
    const StatusReply* reply = poll.reply(rank);
    if (reply == nullptr || !reply->entered) absent.push_back(rank);
  }
  if (!absent.empty()) {
    return of_ranks(comm, poll, absent, "not_entered", concat("not entered ", current_call.name).c_str());
  }
  const StatusReply* sender = poll.reply(awaited.front());
  if (sender != nullptr && sender->signalled) {
    return of_ranks(comm, poll, awaited, "congested",
                    "entered, but its word of that is behind other traffic");
  }
  Diagnosis diagnosis = of_ranks(comm, poll, awaited, "relayed", "entered, and is waiting for another rank");
  diagnosis.quiet = true;
  return diagnosis;
}

Diagnosis of_holder(const WindowContext& context, const Wait& wait, int target, const StatusReply& reply) {
  const int holder = reply.holders.ranks.front();
  const int owner = context.comm.proc(target).world_rank;
  Diagnosis diagnosis{{}, {}, target, holder, true, reply.error, reply.reported};
  Fields& fields = diagnosis.fields;
  fields.add("peer", holder).add("peer_host", reply.holder_host.view());
  if (reply.holders.count > 1) fields.add("peers", text_of(reply.holders));
  fields.add("target", owner).add("status", reply.holder_silent ? "holder_silent" : "lock_held");
  if (wait.reason == WaitReason::lock) {
    fields.add("lock", reply.exclusive ? "exclusive" : "shared").add("queue", text_of(reply.queue));
  }
  diagnosis.hint = concat(
      "rank ", holder,
      wait.reason == WaitReason::lock ? " holds the lock on rank " : " is within an accumulate on rank ",
      owner);
  if (reply.lock == LockKind::global) {
    diagnosis.hint = concat(
        "rank ", holder,
        reply.exclusive ? " has locked a rank of the window exclusively" : " is within MPI_Win_lock_all");
  }
  if (reply.error == Errc::transport) {
    diagnosis.hint += reply.lock != LockKind::ticket ? ", and has died or its connection broke"
                                                     : ", and has died while changing it";
  } else if (reply.holder_silent) {
    diagnosis.hint += ", and is stopped or cut off";
  }
  return diagnosis;
}

Diagnosis of_target(const WindowContext& context, const Wait& wait, int target, const progress::Peer* peer,
                    const StatusPoll& poll) {
  const std::span<const int> ranks(&target, 1);
  const StatusReply* reply = poll.reply(target);
  if (reply != nullptr && reply->error == Errc::invalid_key) {
    Diagnosis diagnosis = of_ranks(context.comm, poll, ranks, "freed", "freed the window");
    diagnosis.error = reply->error;
    return diagnosis;
  }
  if (wait.reason == WaitReason::post) {
    return of_ranks(context.comm, poll, ranks, "no_post", "not called MPI_Win_post");
  }
  if (reply != nullptr && reply->holders.count > 0) return of_holder(context, wait, target, *reply);
  if (reply != nullptr && reply->lock == LockKind::provider) {
    return of_ranks(
        context.comm, poll, ranks, "lock_held",
        "its lock held by readers, or by a rank that has given up; TRANSOM_LOCKS=cpu would name them");
  }
  Diagnosis diagnosis = of_ranks(context.comm, poll, ranks, "congested", "not yet worked off what was sent");
  if (peer != nullptr) {
    diagnosis.fields.add("backlog_bytes", peer->credits.spent() + peer->bytes_in_flight);
  }
  if (reply != nullptr) diagnosis.fields.add("senders", reply->senders);
  return diagnosis;
}

}  // namespace

Diagnosis diagnose(Lock& lock, RankLookup& lookup, const Wait& wait, std::span<const int> awaited,
                   const StatusPoll& poll) {
  const WindowContext& context = lookup.context();
  Diagnosis diagnosis;
  if (wait.in_barrier()) {
    diagnosis = of_barrier(context.comm, awaited, poll);
  } else if (wait.reason == WaitReason::complete) {
    diagnosis = of_ranks(context.comm, poll, awaited, "no_complete", "not called MPI_Win_complete");
  } else if (wait.reason == WaitReason::lease) {
    diagnosis = of_ranks(context.comm, poll, awaited, "in_use", "a transfer to the memory under way");
  } else {
    diagnosis = of_target(context, wait, awaited.front(), lookup.find(lock, awaited.front()).peer, poll);
  }
  diagnosis.fields.add(lookup.fields(lock, diagnosis.culprit));
  return diagnosis;
}

}  // namespace transom::osc
