#include <algorithm>
#include <iomanip>

#include "base/text.h"
#include "tools/escape.h"
#include "tools/report/views.h"

namespace transom::tools {
namespace {

using trace::Event;

double in_microseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

/// Waits on one track must not overlap, and those of different threads do. Returns a track from 1 on.
std::size_t take_track(std::vector<std::int64_t>& ends, std::int64_t start, std::int64_t end) {
  auto track = std::find_if(ends.begin(), ends.end(), [&](std::int64_t taken) { return taken <= start; });
  if (track == ends.end()) track = ends.emplace(track);
  *track = end;
  return track - ends.begin() + 1;
}

}  // namespace

void write_timeline(std::ostream& out, const Job& job) {
  out << std::fixed << std::setprecision(3) << R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char* separator = "\n";
  // Process 0 means the kernel to Perfetto, so a rank's number is one higher there.
  for (const auto& [number, rank] : job.ranks()) {
    out << std::exchange(separator, ",\n") << R"({"ph":"M","name":"process_name","pid":)" << number + 1L
        << R"(,"args":{"name":)" << as_json(concat("rank ", number, " on ", rank.header.host.view())) << "}}";
    out << separator << R"({"ph":"M","name":"process_sort_index","pid":)" << number + 1L
        << R"(,"args":{"sort_index":)" << number << "}}";
  }

  std::map<int, std::vector<std::int64_t>> tracks;
  job.for_each_event([&](int rank, const Event& event) {
    out << separator << R"({"pid":)" << rank + 1L << R"(,"ts":)" << in_microseconds(event.time_ns);
    if (event.type == trace::Type::wait) {
      const bool endless = event.waited_ns == trace::kStillWaiting;
      const std::int64_t end = endless ? job.end_ns() : event.time_ns + event.waited_ns;
      out << R"(,"ph":"X","tid":)" << take_track(tracks[rank], event.time_ns, end) << R"(,"dur":)"
          << in_microseconds(end - event.time_ns) << R"(,"name":"wait: )" << kWaitReasonNames[event.detail]
          << (endless ? ", never ended" : "") << R"(","args":{"for_rank":)"
          << (event.peer != kNoRank ? concat(event.peer) : "null");
    } else if (event.type == trace::Type::operation) {
      out << R"(,"ph":"i","tid":1,"name":")" << trace::kOperationNames[event.detail]
          << R"(","args":{"target":)" << event.peer << R"(,"bytes":)" << event.bytes;
    } else {
      out << R"(,"ph":"i","tid":1,"name":"key )" << trace::kKeyStepNames[event.detail]
          << R"(","args":{"owner":)" << event.peer << R"(,"key":")" << Hex{event.key.value}
          << R"(","generation":)" << event.key.generation;
    }
    if (const std::string site = event.type != trace::Type::key ? job.site(rank, event) : ""; !site.empty())
      out << R"(,"site":)" << as_json(site);
    out << R"(,"route":")" << kRouteNames[static_cast<std::size_t>(event.route)] << R"(","window":)"
        << as_json(job.window_name(event.type == trace::Type::key ? event.peer : rank, event.window)) << "}}";
  });
  out << "\n]}\n";
}

}  // namespace transom::tools
