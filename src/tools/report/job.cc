#include "tools/report/job.h"

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/rank_list.h"

namespace transom::tools {
namespace {

namespace fs = std::filesystem;
using trace::Event;

/// No sum of three times that are this small overflows.
bool is_time(std::int64_t nanoseconds) { return nanoseconds >= 0 && nanoseconds < INT64_MAX / 3; }

bool is_sound(const Event& event) {
  const std::array details{trace::kOperationNames.size(),
                           kWaitReasonNames.size(),
                           trace::kKeyStepNames.size(),
                           std::size_t{256},
                           std::size_t{256},
                           std::size_t{2}};
  const auto type = static_cast<std::size_t>(event.type);
  return type < details.size() && event.detail < details[type] && event.route <= Route::sync &&
         event.peer >= (event.type == trace::Type::wait ? kNoRank : 0) && is_time(event.time_ns) &&
         (event.type != trace::Type::wait || event.waited_ns == trace::kStillWaiting ||
          is_time(event.waited_ns));
}

trace::Header read_header(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in) fail(Errc::setup, "it cannot be opened: ", system_error_text());
  trace::Header header;
  in.read(reinterpret_cast<char*>(&header), sizeof header);
  if (header.magic != trace::kMagic) fail(Errc::setup, "it is not a trace of Transom's");
  if (!in) fail(Errc::setup, "it is cut off within its header");
  if (header.version > trace::kVersion)
    fail(Errc::setup, "its format, version ", header.version, ", needs a later transom-report");
  if (header.rank < 0 || header.ranks < 0 || !is_time(header.start_ns) || !is_time(header.alive_ns))
    fail(Errc::setup, "its header is damaged");
  return header;
}

void note_text(Job::Rank& rank, const Event& event) {
  if (event.type == trace::Type::window && event.detail != 0) rank.created[event.window] = event.act.place;
  if (event.type != trace::Type::name && event.type != trace::Type::place) return;
  std::string& text = event.type == trace::Type::name ? rank.windows[event.window] : rank.places[event.peer];
  if (event.detail == 0) text.clear();
  text += FixedText<32>{event.text}.view();
  if (event.type == trace::Type::place && event.peer == trace::kNoPlace) rank.found_ns = event.time_ns;
}

std::string name_ranks(const RankList& list) { return concat(list.size() == 1 ? "rank " : "ranks ", list); }

}  // namespace

Job::Job(const std::vector<fs::path>& paths) {
  std::vector<Rank> found;
  for (const fs::path& path : paths) {
    if (!fs::is_directory(path)) {
      add_file(path, found);
      continue;
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      if (entry.path().extension() == ".trace") add_file(entry.path(), found);
    }
  }
  if (found.empty() && !gaps_.empty()) fail(Errc::setup, gaps_.front());
  if (found.empty())
    fail(Errc::setup, paths.front().string(), " has no *.trace; a rank writes one from its first window on");
  keep_latest_job(std::move(found));
  survey();
}

void Job::add_file(const fs::path& file, std::vector<Rank>& found) {
  if (const auto failure = capture_error([&] { found.push_back({file, read_header(file)}); })) {
    gaps_.push_back(concat(file.string(), " is left out: ", failure->what()));
  }
}

/// Ranks that wrote no trace this time may have left one before. A job's ranks live at the same time.
void Job::keep_latest_job(std::vector<Rank> found) {
  const auto end_of = [](const Rank& rank) { return rank.header.start_ns + rank.header.alive_ns; };
  std::sort(found.begin(), found.end(), [&](const Rank& a, const Rank& b) { return end_of(a) > end_of(b); });
  constexpr std::int64_t kClockSlackNs = 200'000'000;
  RankList earlier;
  for (const Rank& rank : found) {
    const bool overlaps = ranks_.empty() || end_of(rank) + kClockSlackNs >= start_ns_;
    if (overlaps && ranks_.emplace(rank.header.rank, rank).second) {
      start_ns_ = std::min(start_ns_, rank.header.start_ns);
    } else {
      earlier.add(rank.header.rank);
    }
  }
  end_ns_ = end_of(found.front()) - start_ns_;
  if (earlier.size() != 0)
    gaps_.push_back("The trace of an earlier job is left out for " + name_ranks(earlier));
}

void Job::survey() {
  RankList unfinished;
  RankList cut;
  RankList wrapped;
  for (auto& [number, rank] : ranks_) {
    const std::vector<Event> events = events_of(rank);
    for (const Event& event : events) {
      end_ns_ = std::max(
          end_ns_,
          event.time_ns + (event.type == trace::Type::wait ? std::max<std::int64_t>(event.waited_ns, 0) : 0));
      note_text(rank, event);
    }

    std::uint64_t expected = 0;
    for (const trace::Ring ring : {trace::kRare, trace::kFrequent}) {
      expected += std::min(rank.header.written[ring], rank.header.capacity[ring]);
      if (rank.header.written[ring] > rank.header.capacity[ring]) wrapped.add(number);
    }
    if (rank.header.finished == 0) unfinished.add(number);
    if (events.size() < expected) cut.add(number);
  }

  const auto note = [this](const RankList& list, const char* before, const char* after) {
    if (list.size() != 0) gaps_.push_back(before + name_ranks(list) + after);
  };
  note(unfinished, "The trace is cut off for ", ": killed, or still running");
  note(cut, "The file is cut off or damaged for ", "; some events are missing");
  note(wrapped, "Only the newest events are left for ", "; see TRANSOM_TRACE_SIZE");
  const std::size_t world = ranks_.begin()->second.header.ranks;
  if (ranks_.size() < world)
    gaps_.push_back(concat("Ranks with no trace here: ", world - ranks_.size(), " of ", world));
}

std::vector<Event> Job::events_of(const Rank& rank) const {
  std::ifstream in(rank.file, std::ios::binary);
  in.seekg(sizeof(trace::Header));
  std::vector<Event> events;
  for (Event event; in.read(reinterpret_cast<char*>(&event), sizeof event);) {
    if (event.number == 0 || !is_sound(event)) continue;
    event.time_ns += rank.header.start_ns - start_ns_;
    events.push_back(event);
  }
  std::sort(events.begin(), events.end(), [](const Event& a, const Event& b) {
    return std::pair(a.time_ns, a.number) < std::pair(b.time_ns, b.number);
  });
  return events;
}

std::string Job::place_text(int rank, std::uint64_t place) const {
  const auto& places = ranks_.at(rank).places;
  return places.contains(place) ? places.at(place) : std::string();
}

std::string Job::site(int rank, std::uint64_t place) const {
  const std::string text = place_text(rank, place);
  const std::size_t tab = text.find('\t');
  return tab != std::string::npos ? text.substr(tab + 1) : std::string();
}

std::string Job::call(int rank, std::uint64_t place) const {
  const std::string text = place_text(rank, place);
  return text.substr(0, text.find('\t'));
}

int Job::size() const noexcept { return ranks_.begin()->second.header.ranks; }

std::string Job::window_name(int rank, Handle window) const {
  if (window == Handle::none) return {};
  if (const auto owner = ranks_.find(rank); owner != ranks_.end()) {
    const auto found = owner->second.windows.find(window);
    if (found != owner->second.windows.end() && !found->second.empty()) return found->second;
  }
  return concat("(", Hex{static_cast<std::uint64_t>(window)}, ")");
}

}  // namespace transom::tools
