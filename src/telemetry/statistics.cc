#include "telemetry/statistics.h"

#include <algorithm>
#include <map>
#include <vector>

#include "stack/locate.h"

namespace transom {
namespace {

using Loads = std::unordered_map<int, Digest::Load>;

void add_load(Loads& loads, const Digest::Load& more) {
  Digest::Load& load = loads[static_cast<int>(more.target)];
  load = {more.target, load.operations + more.operations, load.bytes + more.bytes};
}

using Causes = std::unordered_map<int, Digest::Cause>;

void add_cause(Causes& causes, const Digest::Cause& more) {
  Digest::Cause& cause = causes[static_cast<int>(more.rank)];
  cause = {more.rank, cause.waits + more.waits, cause.nanoseconds + more.nanoseconds};
}

using Sites = std::map<std::string, Digest::Site>;

void add_site(Sites& sites, const Digest::Site& more) {
  Digest::Site& site = sites[concat(more.call.view(), ' ', more.site.view())];
  site = {site.count + more.count, site.amount + more.amount, more.call, more.site};
}

auto weight(const Digest::Load& load) { return std::pair(load.operations, -load.target); }
auto weight(const Digest::Cause& cause) { return std::pair(cause.nanoseconds, -cause.rank); }
auto weight(const Digest::Site& site) { return site.amount; }

/// Fills `top` with the map's heaviest values, the heaviest first.
void keep_top(const auto& map, auto&& top) {
  std::vector<typename std::decay_t<decltype(map)>::mapped_type> all;
  all.reserve(map.size());
  for (const auto& entry : map) all.push_back(entry.second);
  std::partial_sort_copy(all.begin(), all.end(), top.begin(), top.end(),
                         [](const auto& a, const auto& b) { return weight(b) < weight(a); });
}

void keep_if_long(std::span<Digest::Wait> longest, Digest::Wait wait) {
  for (Digest::Wait& kept : longest) {
    if (wait.nanoseconds > kept.nanoseconds) std::swap(wait, kept);
  }
}

std::string seconds(std::uint64_t nanoseconds) {
  return std::to_string(static_cast<double>(nanoseconds) / 1e9);
}

void say(const Fields& fields) { log_always(LogLevel::info, "stats", fields); }

void say_causes(const Causes& causes) {
  std::array<Digest::Cause, 3> top{};
  keep_top(causes, top);
  for (const auto& [rank, waits, nanoseconds] : top) {
    // The rest is noise beside the first.
    if (nanoseconds > top.front().nanoseconds / 10)
      say(Fields().add("waited_for", rank).add("waits", waits).add("waited_s", seconds(nanoseconds)));
  }
}

void say_sites(const Sites& slowest, const Sites& busiest) {
  for (const bool slow : {true, false}) {
    std::array<Digest::Site, 3> top{};
    keep_top(slow ? slowest : busiest, top);
    for (const auto& [count, amount, call, site] : top) {
      if (amount == 0) continue;
      Fields fields;
      fields.add(slow ? "slow_call" : "busy_call", call.view());
      if (!site.view().empty()) fields.add("site", site.view());
      say(slow ? fields.add("waits", count).add("waited_s", seconds(amount))
               : fields.add("operations", count).add("bytes", amount));
    }
  }
}

}  // namespace

Statistics& statistics() {
  static auto& only = *new Statistics;
  return only;
}

void Statistics::note_operation(int target, std::uint64_t bytes, StackId stack) {
  const std::lock_guard lock(mutex_);
  add_load(loads_, {target, 1, bytes});
  Tally& tally = operations_[stack];
  tally = {current_call.name, tally.count + 1, tally.amount + bytes};
}

void Statistics::note_wait(const Digest::Wait& wait, StackId stack, bool has_cause) {
  const auto nanoseconds = static_cast<std::uint64_t>(wait.nanoseconds);
  const std::lock_guard lock(mutex_);
  keep_if_long(longest_, wait);
  if (has_cause) add_cause(causes_, {wait.peer, 1, nanoseconds});
  Tally& tally = waits_[stack];
  tally = {current_call.name, tally.count + 1, tally.amount + nanoseconds};
}

/// Many stacks may lead to one place.
void Statistics::keep_top_sites(const Tallies& tallies, std::span<Digest::Site> top) {
  Sites sites;
  for (const auto& [stack, tally] : tallies) {
    add_site(sites, {tally.count, tally.amount, decltype(Digest::Site::call)::of(tally.call),
                     decltype(Digest::Site::site)::of(locate(stack).site)});
  }
  keep_top(sites, top);
}

Digest Statistics::digest() const {
  std::unique_lock lock(mutex_);
  Digest digest{.longest = longest_};
  for (std::size_t i = 0; i < kCounters; ++i) digest.counts[i] = counters[i];
  keep_top(loads_, digest.hottest);
  keep_top(causes_, digest.causes);
  const std::array tallies{waits_, operations_};
  lock.unlock();

  std::vector<StackId> stacks;
  for (const Tallies& one : tallies) {
    for (const auto& entry : one) stacks.push_back(entry.first);
  }
  locate(stacks);  // In one run of the locator.
  keep_top_sites(tallies[0], digest.slowest);
  keep_top_sites(tallies[1], digest.busiest);
  return digest;
}

void log_summary(std::span<const Digest> ranks) {
  Digest job;
  Loads loads;
  Causes causes;
  Sites slowest;
  Sites busiest;
  for (const Digest& rank : ranks) {
    for (std::size_t i = 0; i < kCounters; ++i) job.counts[i] += rank.counts[i];
    for (const Digest::Load& load : rank.hottest) add_load(loads, load);
    for (const Digest::Wait& wait : rank.longest) keep_if_long(job.longest, wait);
    for (const Digest::Cause& cause : rank.causes) add_cause(causes, cause);
    for (const Digest::Site& site : rank.slowest) add_site(slowest, site);
    for (const Digest::Site& site : rank.busiest) add_site(busiest, site);
  }
  const auto count = [&](Counter counter) { return job.counts[static_cast<std::size_t>(counter)]; };

  say(Fields().add("ranks", ranks.size()).add("windows", count(Counter::windows)));
  for (std::size_t i = 0; i < kRouteNames.size(); ++i) {
    const auto route = static_cast<Route>(i);
    const bool carries = route != Route::sync;
    const std::uint64_t operations = carries ? count(by_route(Counter::mapped_ops, route)) : 0;
    const std::uint64_t waited = count(by_route(Counter::mapped_wait_ns, route));
    Fields fields = Fields().add("route", kRouteNames[i]);
    if (carries)
      fields.add("operations", operations).add("bytes", count(by_route(Counter::mapped_bytes, route)));
    if (operations != 0 || waited != 0) say(fields.add("waited_s", seconds(waited)));
  }

  std::array<Digest::Load, 3> hottest{};
  keep_top(loads, hottest);
  for (const auto& [target, operations, bytes] : hottest) {
    if (operations != 0)
      say(Fields().add("hot_target", target).add("operations", operations).add("bytes", bytes));
  }
  for (const Digest::Wait& wait : job.longest) {
    if (wait.nanoseconds == 0) continue;
    Fields fields = Fields().add("long_wait", kWaitReasonNames.at(static_cast<std::size_t>(wait.reason)));
    fields.add("waiter", wait.waiter);
    if (wait.peer != kNoRank) fields.add("peer", wait.peer);
    fields.add("waited_s", seconds(wait.nanoseconds));
    say(fields.add("window", wait.window.view()));
  }
  say_causes(causes);
  say_sites(slowest, busiest);
}

void log_own_summary() {
  const Digest own = statistics().digest();
  log_summary({&own, 1});
}

}  // namespace transom
