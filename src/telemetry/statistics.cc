#include "telemetry/statistics.h"

#include <algorithm>
#include <vector>

namespace transom {
namespace {

using Loads = std::unordered_map<int, Digest::Load>;

void add_load(Loads& loads, const Digest::Load& more) {
  Digest::Load& load = loads[static_cast<int>(more.target)];
  load = {more.target, load.operations + more.operations, load.bytes + more.bytes};
}

void keep_hottest(const Loads& loads, std::span<Digest::Load> hottest) {
  std::vector<Digest::Load> all;
  for (const auto& [target, load] : loads) all.push_back(load);
  std::partial_sort_copy(all.begin(), all.end(), hottest.begin(), hottest.end(),
                         [](const auto& a, const auto& b) {
                           return std::pair(b.operations, a.target) < std::pair(a.operations, b.target);
                         });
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

}  // namespace

Statistics& statistics() {
  static auto& only = *new Statistics;
  return only;
}

void Statistics::note_operation(int target, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  add_load(loads_, {target, 1, bytes});
}

void Statistics::note_wait(const Digest::Wait& wait) {
  const std::lock_guard lock(mutex_);
  keep_if_long(longest_, wait);
}

Digest Statistics::digest() const {
  const std::lock_guard lock(mutex_);
  Digest digest{.longest = longest_};
  for (std::size_t i = 0; i < kCounters; ++i) digest.counts[i] = counters[i];
  keep_hottest(loads_, digest.hottest);
  return digest;
}

void log_summary(std::span<const Digest> ranks) {
  Digest job;
  Loads loads;
  for (const Digest& rank : ranks) {
    for (std::size_t i = 0; i < kCounters; ++i) job.counts[i] += rank.counts[i];
    for (const Digest::Load& load : rank.hottest) add_load(loads, load);
    for (const Digest::Wait& wait : rank.longest) keep_if_long(job.longest, wait);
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
  keep_hottest(loads, hottest);
  for (const auto& [target, operations, bytes] : hottest) {
    if (operations != 0)
      say(Fields().add("hot_target", target).add("operations", operations).add("bytes", bytes));
  }
  for (const Digest::Wait& wait : job.longest) {
    if (wait.nanoseconds == 0) continue;
    Fields fields = Fields().add("long_wait", kWaitReasonNames.at(static_cast<std::size_t>(wait.reason)));
    fields.add("waiter", wait.waiter).add("peer", wait.peer).add("waited_s", seconds(wait.nanoseconds));
    say(fields.add("window", wait.window.view()));
  }
}

void log_own_summary() {
  const Digest own = statistics().digest();
  log_summary({&own, 1});
}

}  // namespace transom
