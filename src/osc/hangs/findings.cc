#include "osc/hangs/findings.h"

#include <algorithm>
#include <span>

#include "base/rank_list.h"

namespace transom::osc {
namespace {

constexpr std::size_t kMaxPlaces = 16;

void add_place(Fields& fields, const std::string& prefix, const std::optional<LocationReply>& reply) {
  if (reply && !reply->call.view().empty()) fields.add(prefix + "call", reply->call.view());
  if (reply && !reply->site.view().empty()) fields.add(prefix + "site", reply->site.view());
}

bool relays(const Waiter& hop, const Waiter& before) {
  return hop.barrier != 0 && hop.barrier == before.barrier;
}

/// Leaves out the ranks that only pass a fence on from one to the next. `before` precedes the first.
std::vector<int> without_relays(std::span<const Waiter> hops, Waiter before) {
  std::vector<int> ranks;
  for (const Waiter& hop : hops) {
    if (!relays(hop, std::exchange(before, hop))) ranks.push_back(hop.rank);
  }
  return ranks;
}

/// Leaves out the middle of a long list.
std::string joined(const std::vector<int>& ranks) {
  constexpr std::size_t kEnd = 16;
  std::string text;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (i < kEnd || i + kEnd >= ranks.size()) {
      text += concat(i != 0 ? "," : "", ranks[i]);
    } else if (i == kEnd) {
      text += ",...";
    }
  }
  return text;
}

}  // namespace

Fields follow_waits(const Waiter& first, std::size_t max_hops, const AskRank& ask) {
  Fields fields;
  std::vector<Waiter> hops{first};
  bool answered = false;
  while (hops.back().awaited != kNoRank && (hops.size() == 1 || hops.back().awaited != hops.back().rank)) {
    const int next = hops.back().awaited;
    if (const auto seen = std::ranges::find(hops, next, &Waiter::rank);
        seen != hops.end() && hops.size() > 1) {
      std::vector<int> cycle = without_relays({seen, hops.end()}, hops.back());
      std::rotate(cycle.begin(), std::ranges::min_element(cycle), cycle.end());
      return cycle.size() > 1 ? fields.add("cycle", joined(cycle)) : fields;
    }
    if (hops.size() > max_hops)
      return fields.add("chain", joined(without_relays(std::span(hops).subspan(1), {})) + ",...");
    const std::optional<LocationReply> reply = ask(next, hops.size() == 1);
    if (hops.size() == 1) add_place(fields, "peer_", reply);
    answered = reply.has_value();
    hops.push_back(reply ? Waiter{next, reply->awaited, reply->barrier} : Waiter{next, kNoRank});
  }
  const std::vector<int> chain = without_relays(std::span(hops).subspan(1), {});
  if (chain.size() > 1) fields.add("chain", joined(chain));
  if (chain.size() > 1 && answered) add_place(fields, "end_", ask(hops.back().rank, true));
  return fields;
}

std::string place_text(const LocationReply& reply) {
  const std::string_view call = reply.call.view();
  const std::string_view site = reply.site.view();
  if (call.empty() && site.empty()) return "cannot be looked at";
  return concat(call == "none" ? "outside MPI"
                : call.empty() ? "in MPI"
                               : call,
                site.empty() ? "" : " at ", site);
}

std::string group_by_place(const std::map<int, std::string>& places) {
  std::map<std::string, RankList> by_place;
  for (const auto& [rank, place] : places) by_place[place].add(rank);
  std::vector<std::pair<std::string, RankList>> groups(by_place.begin(), by_place.end());
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.size(); });
  const std::size_t dropped = groups.size() - std::min(groups.size(), kMaxPlaces);
  const auto middle = groups.begin() + static_cast<std::ptrdiff_t>(std::min(groups.size(), kMaxPlaces / 2));
  groups.erase(middle, middle + static_cast<std::ptrdiff_t>(dropped));
  std::string text;
  for (const auto& [place, ranks] : groups) text += concat(text.empty() ? "" : "; ", ranks, ": ", place);
  return dropped != 0 ? concat(text, "; and ", dropped, " more places") : text;
}

}  // namespace transom::osc
