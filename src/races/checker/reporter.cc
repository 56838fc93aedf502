#include "races/checker/reporter.h"

#include <unistd.h>

#include "races/model/hint.h"

namespace transom::races {
namespace {

constexpr std::array<const char*, Tally::unfollowed_kinds> kUnfollowedNames{"other_jobs",
                                                                            "shared_memory",
                                                                            "persistent_collectives",
                                                                            "partitioned_messages",
                                                                            "unmatched_messages",
                                                                            "fortran_notifications",
                                                                            "threads"};

std::string limits_of(const Tally& sum, const Watch& watch) {
  std::string text;
  const auto add = [&](bool holds, const std::string& sentence) {
    if (holds) text += concat(text.empty() ? "" : "; ", sentence);
  };
  const bool sees_none = std::string_view(watch.means()) == "none";
  add(sees_none, concat("no load or store was seen: ", watch.obstacle()));
  add(!sees_none && !watch.obstacle().empty(),
      concat("loads and stores were seen only shortly after MPI calls: ", watch.obstacle()));
  add(!sees_none && sum.unwatched != 0,
      "loads and stores were sampled, to bound the time (TRANSOM_RACES_WATCH)");
  add(sum.unfollowed[Tally::threads] != 0,
      "a rank's threads were taken for one, and only those that call MPI were watched; a build with GCC's "
      "-fsanitize=thread shows more");
  add(sum.unfollowed[Tally::shared_memory] != 0,
      "ranks that share memory were taken to be ordered as they ran");
  add(sum.unchecked != 0, "accesses after an order that is not followed were not compared");
  add(sum.signals != 0, "words that were polled or fetched were taken for flags");
  add(sum.dropped != 0, "history was dropped, to bound the memory");
  return text.empty() ? "nothing was left out" : text;
}

}  // namespace

void Reporter::note(const Access& a, const Access& b, const Bounds& bytes) {
  const Access& first = comes_first(a, b) ? a : b;
  const Access& second = &first == &a ? b : a;
  const std::array key{timeline_.rank_of(first.begin.event.agent), static_cast<int>(first.site),
                       timeline_.rank_of(second.begin.event.agent), static_cast<int>(second.site)};
  if (seen_.insert(key).second) noted_.push_back({first, second, bytes});
}

void Reporter::report(const Race& race) {
  const auto& [a, b, bytes] = race;
  const int rank = timeline_.rank_of(a.begin.event.agent);
  const int peer = timeline_.rank_of(b.begin.event.agent);
  const std::string& site = sites_.name(rank, a.site);
  const std::string& peer_site = sites_.name(peer, b.site);
  if (!board_.is_first_to_claim(hash(concat(std::min(site, peer_site), '\n', std::max(site, peer_site)))))
    return;
  ++tally_.races;

  Fields fields;
  fields.add("call", a.call.view()).add("site", site);
  fields.add("peer", peer).add("peer_call", b.call.view()).add("peer_site", peer_site);
  fields.add("owner", rank_).add(describe_(a.window != 0 ? a.window : b.window, bytes.begin));
  fields.add("bytes", bytes.bytes()).add("hint", hint_for(a, b, rank == peer));
  configure_log(LogLevel::error, rank);  // `rank` goes with `site`, whoever has found the race.
  log(LogLevel::error, "race", fields);
  configure_log(LogLevel::error, rank_);
  if (!aborts_) return;
  ::usleep(100'000);  // A launcher may drop what it has not read when the job ends.
  call<"PMPI_Abort">(abi.MPI_COMM_WORLD, EXIT_FAILURE);
  ::_exit(EXIT_FAILURE);
}

void Reporter::summarize(const Watch& watch) const {
  Tally sum;
  call<"PMPI_Reduce">(&tally_, &sum, int{sizeof sum / sizeof sum.races}, abi.MPI_INT64_T, abi.MPI_SUM, 0,
                      abi.MPI_COMM_WORLD);
  if (rank_ != 0) return;
  std::string unfollowed;
  for (std::size_t kind = 0; kind < kUnfollowedNames.size(); ++kind) {
    if (sum.unfollowed[kind] != 0)
      unfollowed += concat(unfollowed.empty() ? "" : ",", kUnfollowedNames[kind]);
  }
  Fields fields;
  fields.add("races", sum.races)
      .add("operations", sum.operations)
      .add("loads_and_stores", sum.loads_and_stores);
  fields.add("watch", watch.means()).add("unwatched", sum.unwatched).add("signals", sum.signals);
  fields.add("unfollowed", unfollowed.empty() ? "none" : unfollowed).add("unchecked", sum.unchecked);
  log_always(LogLevel::info, "checked",
             fields.add("dropped", sum.dropped).add("hint", limits_of(sum, watch)));
}

}  // namespace transom::races
