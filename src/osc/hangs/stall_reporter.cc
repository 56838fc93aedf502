#include "osc/hangs/stall_reporter.h"

#include "telemetry/trace.h"

namespace transom::osc {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxAsked = 4096;
constexpr std::uint64_t kSummaryTopic = 1;
/// How long the places may take. A locator reads the program's debug information, maybe from a busy file
/// system.
constexpr Duration kTimeoutLook = 2s;
constexpr Duration kStallLook = 10s;
constexpr Duration kSummaryLook = 25s;

void log_stall(Fields fields, const std::string& hint) {
  log(LogLevel::warn, "stall", fields.add("hint", hint));
}

}  // namespace

std::vector<int> ranks_to_ask(const CommContext& comm) {
  std::vector<int> ranks;
  for (int rank = 0; rank < comm.size(); rank += (comm.size() - 1) / kMaxAsked + 1)
    ranks.push_back(comm.proc(rank).world_rank);
  return ranks;
}

void StallReporter::report(const Stall& stall) {
  if (!logs(LogLevel::warn)) return;
  if (!worker_.post([this, stall] { write(stall); })) log_stall(stall.fields, stall.hint);
}

void StallReporter::investigate(std::function<std::optional<Stall>()> find) {
  if (!logs(LogLevel::warn)) return;
  worker_.post([this, find = std::move(find)] {
    const std::optional<Stall> stall = find();
    if (stall && !client_.stopped()) write(*stall);
  });
}

Fields StallReporter::explain(int peer, std::uint64_t barrier, Duration limit) {
  const Time deadline = Clock::now() + limit;
  return follow_waits({client_.own_rank(), peer, barrier}, [&](int rank) {
    return client_.ask(rank, {.wants_place = true}, deadline - Clock::now());
  });
}

Fields StallReporter::explain_timeout(int peer) {
  Fields fields = explain(peer, 0, kTimeoutLook);
  worker_.drain(kTimeoutLook);
  return fields;
}

void StallReporter::write(const Stall& stall) {
  Fields fields = stall.fields;
  std::ignore = capture_error([&] {
    if (const std::string site = locate(stall.stack).site; !site.empty()) fields.add("site", site);
    fields.add(explain(stall.peer, stall.barrier, kStallLook));
  });
  log_stall(fields, stall.hint);
  summarize(stall);
}

/// Only the rank that wins the claim asks the others, so the messages grow in proportion to the job.
void StallReporter::summarize(const Stall& stall) {
  const Directory::Comm comm = directory_.widest();
  if (comm ? !client_.claim(*comm, kSummaryTopic, stall.waited) : stall.places.empty()) return;
  std::map<int, std::string> places = stall.places;
  if (comm) {
    std::vector<int> ranks = ranks_to_ask(*comm);
    if (stall.peer != kNoRank && std::ranges::count(ranks, stall.peer) == 0 && !places.contains(stall.peer))
      ranks.push_back(stall.peer);
    const LocationClient::Replies replies = client_.ask(ranks, {.wants_place = true}, kSummaryLook);
    for (const int rank : ranks)
      places[rank] = replies.contains(rank) ? place_text(replies.at(rank)) : "no reply";
  }
  std::string summary = group_by_place(places);
  if (client_.stopped() || summary == last_summary_) return;
  Fields fields = Fields().add("ranks", places.size()).add("places", summary);
  if (places.size() < static_cast<std::size_t>(runtime_.world_size()))
    fields.add("hint",
               concat("the job's other ", runtime_.world_size() - places.size(), " ranks were not asked"));
  log(LogLevel::warn, "summary", fields);
  last_summary_ = std::move(summary);
}

}  // namespace transom::osc
