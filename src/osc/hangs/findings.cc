#include "osc/hangs/findings.h"

#include <algorithm>
#include <span>

#include "base/rank_list.h"

namespace transom::osc {
namespace {

constexpr std::size_t kMaxHops = 256;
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

std::string joined(const std::vector<int>& ranks) {
  std::string text;
  for (const int rank : ranks) text += concat(text.empty() ? "" : ",", rank);
  return text;
}

}  // namespace

Fields follow_waits(const Waiter& first, const std::function<std::optional<LocationReply>(int rank)>& ask) {
  Fields fields;
  std::vector<Waiter> hops{first};
  std::optional<LocationReply> last;
  while (hops.back().awaited != kNoRank && hops.size() <= kMaxHops) {
    const int next = hops.back().awaited;
    if (hops.size() > 1 && next == hops.back().rank) break;
    if (const auto seen = std::ranges::find(hops, next, &Waiter::rank);
        seen != hops.end() && hops.size() > 1) {
      std::vector<int> cycle = without_relays({seen, hops.end()}, hops.back());
      std::rotate(cycle.begin(), std::ranges::min_element(cycle), cycle.end());
      return cycle.size() > 1 ? fields.add("cycle", joined(cycle)) : fields;
    }
    last = ask(next);
    if (hops.size() == 1) add_place(fields, "peer_", last);
    hops.push_back({next, last ? last->awaited : kNoRank, last ? last->barrier : 0});
  }
  const std::vector<int> chain = without_relays(std::span(hops).subspan(1), {});
  if (chain.size() > 1) add_place(fields.add("chain", joined(chain)), "end_", last);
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
