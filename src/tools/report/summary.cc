#include "tools/report/summary.h"

#include <algorithm>
#include <iomanip>

#include "base/text.h"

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
  std::uint64_t operations = 0;

  job.for_each_event([&](int rank, const Event& event) {
    if (event.type == trace::Type::key) return;
    const bool is_wait = event.type == trace::Type::wait;
    const bool endless = is_wait && event.waited_ns == trace::kStillWaiting;
    const std::uint64_t waited = endless ? job.end_ns() - event.time_ns : is_wait ? event.waited_ns : 0;
    for (Load* load : {&routes[event.route], &targets[event.peer], &windows[{rank, event.window}]}) {
      load->operations += is_wait ? 0 : 1;
      load->bytes += is_wait ? 0 : event.bytes;
      load->waited_ns += waited;
    }
    (is_wait ? waited_ns : bytes)[{rank, event.peer}] += is_wait ? waited : event.bytes;
    operations += is_wait ? 0 : 1;
    if (!is_wait || (!endless && longest.size() == kMaxRows && waited <= longest.back().first)) return;

    const std::string when = endless ? time_text(event.time_ns) : time_text(waited);
    (endless ? unfinished : longest)
        .emplace_back(waited,
                      Table::Row{when, concat(rank), concat(event.peer), kWaitReasonNames[event.detail],
                                 job.window_name(rank, event.window)});
    keep_heaviest(longest);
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
  tables = {
      top("Waits that never ended", {"since", "rank", "for rank", "subject", "window"},
          std::move(unfinished)),
      of_loads("Routes", "route",
               renamed(routes, [](Route route) { return kRouteNames[static_cast<std::size_t>(route)]; })),
      of_loads("Hottest targets", "rank", renamed(targets, [](int rank) { return concat(rank); })),
      of_loads("Windows", "name",
               renamed(windows, [&](auto key) { return job.window_name(key.first, key.second); })),
      top("Longest waits", {"waited", "rank", "for rank", "subject", "window"}, std::move(longest))};
}

}  // namespace transom::tools
