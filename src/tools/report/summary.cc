#include "tools/report/summary.h"

#include <algorithm>
#include <iomanip>

#include "base/text.h"
#include "tools/report/ending.h"

namespace transom::tools {
namespace {

using trace::Event;

constexpr std::size_t kMaxRows = 8;

struct Load {
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;
  std::uint64_t waited_ns = 0;
};

/// The cells of a row, and how much it matters.
using Weighted = std::pair<std::uint64_t, Table::Row>;

void keep_heaviest(std::vector<Weighted>& rows) {
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Weighted& a, const Weighted& b) { return a.first > b.first; });
  rows.resize(std::min(rows.size(), kMaxRows));
}

Table top(std::string title, Table::Row heads, std::vector<Weighted> rows) {
  const std::size_t all = rows.size();
  keep_heaviest(rows);
  Table table{all > kMaxRows ? concat(title, " (", kMaxRows, " of ", all, ")") : std::move(title),
              std::move(heads)};
  for (Weighted& row : rows) table.rows.push_back(std::move(row.second));
  return table;
}

Table of_loads(std::string title, std::string head, const std::map<std::string, Load>& loads) {
  std::vector<Weighted> rows;
  rows.reserve(loads.size());
  for (const auto& [name, load] : loads) {
    rows.emplace_back(load.operations, Table::Row{concat(load.operations), size_text(load.bytes),
                                                  time_text(load.waited_ns), name});
  }
  return top(std::move(title), {"operations", "bytes", "waited", std::move(head)}, std::move(rows));
}

/// How many events, and their nanoseconds or bytes.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t amount = 0;

  void add(std::uint64_t more) { ++count, amount += more; }
};

/// By the cells that follow the two figures.
using Tallies = std::map<Table::Row, Tally>;

Table of_tallies(std::string title, Table::Row heads, const Tallies& tallies,
                 std::string (*text)(std::uint64_t)) {
  std::vector<Weighted> rows;
  for (const auto& [cells, tally] : tallies) {
    Table::Row row{text(tally.amount), concat(tally.count)};
    row.insert(row.end(), cells.begin(), cells.end());
    rows.emplace_back(tally.amount, std::move(row));
  }
  return top(std::move(title), std::move(heads), std::move(rows));
}

std::string scaled(double value, double step, const std::array<const char*, 4>& units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= step;
  return concat(std::setprecision(value >= 999.5 ? 15 : 3),
                value >= 999.5 ? static_cast<double>(static_cast<std::uint64_t>(value)) : value, ' ',
                units[unit]);
}

}  // namespace

std::string size_text(std::uint64_t bytes) {
  return scaled(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB"});
}

std::string time_text(std::uint64_t nanoseconds) {
  return nanoseconds == 0 ? "0" : scaled(static_cast<double>(nanoseconds), 1000, {"ns", "us", "ms", "s"});
}

Summary::Summary(const Job& job) {
  std::map<Route, Load> routes;
  std::map<int, Load> targets;
  std::map<std::pair<int, Handle>, Load> windows;
  std::vector<Weighted> longest;
  std::vector<Weighted> unfinished;
  Tallies causes;
  Tallies slow_sites;
  Tallies busy_sites;
  std::uint64_t operations = 0;
  const Ending last(job);

  const auto add_operation = [&](int rank, const Event& event) {
    for (Load* load : {&routes[event.route], &targets[event.peer], &windows[{rank, event.window}]}) {
      ++load->operations;
      load->bytes += event.bytes;
    }
    bytes[{rank, event.peer}] += event.bytes;
    ++operations;
    if (const std::string site = job.site(rank, event); !site.empty())
      busy_sites[{trace::kOperationNames[event.detail], site}].add(event.bytes);
  };
  const auto add_wait = [&](int rank, const Event& event) {
    const bool endless = event.waited_ns == trace::kStillWaiting;
    const std::uint64_t waited = endless ? job.end_ns() - event.time_ns : event.waited_ns;
    const int cause = last.cause_of(rank, event);
    const bool guessed = event.holder_unknown != 0 || job.ranks().at(rank).header.version == 1;
    const std::string site = job.site(rank, event);
    if (is_in_host(event) && !endless) return;
    if (cause != kNoRank) {
      for (Load* load : {&routes[event.route], &targets[cause], &windows[{rank, event.window}]})
        load->waited_ns += waited;
      waited_ns[{rank, cause}] += waited;
      if (event.route == Route::sync && !endless) sync_waited_ns[{rank, guessed ? kNoRank : cause}] += waited;
      if (!guessed && event.route != Route::cma && event.route != Route::ipc)
        causes[{concat(cause)}].add(waited);
    }
    if (!site.empty()) slow_sites[{kWaitReasonNames[event.detail], site}].add(waited);
    if (!endless && longest.size() == kMaxRows && waited <= longest.back().first) return;
    (endless ? unfinished : longest)
        .emplace_back(waited, Table::Row{time_text(endless ? event.time_ns : waited), concat(rank),
                                         last.causes_of(rank, event), kWaitReasonNames[event.detail],
                                         job.window_name(rank, event.window), site});
    keep_heaviest(longest);
  };
  job.for_each_event([&](int rank, const Event& event) {
    if (event.type == trace::Type::operation) add_operation(rank, event);
    if (event.type == trace::Type::wait) add_wait(rank, event);
  });

  const auto renamed = [](const auto& loads, const auto& name_of) {
    std::map<std::string, Load> named;
    for (const auto& [key, load] : loads) {
      Load& sum = named[name_of(key)];
      sum = {sum.operations + load.operations, sum.bytes + load.bytes, sum.waited_ns + load.waited_ns};
    }
    return named;
  };
  headline = concat(job.ranks().size(), " ranks, ", operations, " operations, ", time_text(job.end_ns()));
  ending = {top("Waits that never ended", {"since", "rank", "for rank", "subject", "window", "site"},
                std::move(unfinished)),
            last.places()};
  tables = {
      of_tallies("Ranks that were waited for", {"waited", "waits", "rank"}, causes, time_text),
      of_tallies("Calls that waited longest", {"waited", "waits", "subject", "site"}, slow_sites, time_text),
      of_tallies("Calls that moved most", {"bytes", "operations", "kind", "site"}, busy_sites, size_text),
      of_loads("Routes", "route",
               renamed(routes, [](Route route) { return kRouteNames[static_cast<std::size_t>(route)]; })),
      of_loads("Hottest targets", "rank", renamed(targets, [](int rank) { return concat(rank); })),
      of_loads("Windows", "name",
               renamed(windows, [&](auto key) { return job.window_name(key.first, key.second); })),
      top("Longest waits", {"waited", "rank", "for rank", "subject", "window", "site"}, std::move(longest))};
}

}  // namespace transom::tools
