#include "osc/hangs/stall_reporter.h"

#include "telemetry/trace.h"

namespace transom::osc {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxAsked = 4096;
/// Every rank of a long chain may report, so only one follows it further than this.
constexpr std::size_t kFewHops = 16;
constexpr std::uint64_t kSummaryTopic = 1;
/// How long the places may take. A locator reads the program's debug information, maybe from a busy file
/// system.
constexpr Duration kTimeoutLook = 2s;
constexpr Duration kStallLook = 10s;
constexpr Duration kSummaryLook = 25s;

Fields line_of(const Stall& stall) { return Fields(stall.fields).add("hint", stall.hint); }

}  // namespace

std::vector<int> ranks_to_ask(const CommContext& comm) {
  std::vector<int> ranks;
  for (int rank = 0; rank < comm.size(); rank += (comm.size() - 1) / kMaxAsked + 1)
    ranks.push_back(comm.proc(rank).world_rank);
  return ranks;
}

void StallReporter::report(const Stall& stall) {
  if (!logs(LogLevel::warn)) return;
  if (!worker_.post([this, stall] { write(stall); })) log(LogLevel::warn, "stall", line_of(stall));
}

void StallReporter::investigate(std::function<std::optional<Stall>()> find) {
  if (!logs(LogLevel::warn)) return;
  const auto job = [this, find = std::move(find)] {
    const std::optional<Stall> stall = find();
    if (stall && !client_.stopped()) write(*stall);
  };
  starter_.post([this, job] { worker_.post(job); });
}

Fields StallReporter::explain(int peer, std::uint64_t barrier, std::size_t max_hops, Duration limit) {
  return follow_waits({client_.own_rank(), peer, barrier}, max_hops, [&](int rank, bool with_place) {
    return client_.ask(rank, {.wants_place = with_place}, limit);
  });
}

Fields StallReporter::explain_timeout(int peer) {
  Fields fields = explain(peer, 0, kFewHops, kTimeoutLook);
  worker_.drain(kTimeoutLook);
  return fields;
}

/// Only the rank that wins the claim asks many others, so the messages grow in proportion to the job.
void StallReporter::write(const Stall& stall) {
  const Directory::Comm comm = directory_.widest();
  bool leads = false;
  Fields fields = line_of(stall);
  std::ignore = capture_error([&] {
    if (const std::string site = locate(stall.stack).site; !site.empty()) fields.add("site", site);
    leads =
        comm && comm->size() > 1 ? client_.claim(*comm, kSummaryTopic, stall.waited) : !stall.places.empty();
    fields.add(explain(stall.peer, stall.barrier, leads ? kMaxAsked : kFewHops, kStallLook));
  });
  log(LogLevel::warn, "stall", fields);
  if (leads) summarize(stall, comm.get());
}

void StallReporter::summarize(const Stall& stall, const CommContext* comm) {
  std::map<int, std::string> places = stall.places;
  if (comm != nullptr) {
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
