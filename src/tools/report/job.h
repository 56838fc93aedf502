#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "telemetry/trace_format.h"

namespace transom::tools {

/// The traces of one job's ranks, as far as they can be read.
class Job {
 public:
  struct Rank {
    std::filesystem::path file;
    trace::Header header;
    std::map<Handle, std::string> windows{};
  };

  /// Each path is a trace, or a folder of them. Throws if there is none to be read.
  explicit Job(const std::vector<std::filesystem::path>& paths);

  /// Calls `visit(rank, event)` for all but the names, rank by rank, with times from the job's start.
  /// Only one rank's events are in memory at a time.
  template <class Visit>
  void for_each_event(const Visit& visit) const {
    for (const auto& [number, rank] : ranks_) {
      for (const trace::Event& event : events_of(rank)) {
        if (event.type != trace::Type::name) visit(number, event);
      }
    }
  }

  [[nodiscard]] const std::map<int, Rank>& ranks() const noexcept { return ranks_; }
  [[nodiscard]] std::string window_name(int rank, Handle window) const;
  /// The last time at which a rank is known to have run.
  [[nodiscard]] std::int64_t end_ns() const noexcept { return end_ns_; }
  /// What is missing from the traces, in sentences.
  [[nodiscard]] const std::vector<std::string>& gaps() const noexcept { return gaps_; }

 private:
  void add_file(const std::filesystem::path& file, std::vector<Rank>& found);
  void keep_latest_job(std::vector<Rank> found);
  void survey();
  [[nodiscard]] std::vector<trace::Event> events_of(const Rank& rank) const;

  std::map<int, Rank> ranks_;
  std::int64_t start_ns_ = INT64_MAX;
  std::int64_t end_ns_ = 0;
  std::vector<std::string> gaps_;
};

}  // namespace transom::tools
