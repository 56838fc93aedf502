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
    std::map<Handle, std::uint64_t> created{};      ///< The places of the windows from MPI_Win_create.
    std::map<std::uint64_t, std::string> places{};  ///< As in the trace.
    std::int64_t found_ns = -1;                     ///< When the place trace::kNoPlace was written last.
  };

  /// Each path is a trace, or a folder of them. Throws if there is none to be read.
  explicit Job(const std::vector<std::filesystem::path>& paths);

  /// Calls `visit(rank, event)` for operations, waits and keys, rank by rank, with times from the job's
  /// start. Only one rank's events are in memory at a time.
  template <class Visit>
  void for_each_event(const Visit& visit) const {
    for (const auto& [number, rank] : ranks_) {
      for (const trace::Event& event : events_of(rank)) {
        if (event.type <= trace::Type::key) visit(number, event);
      }
    }
  }

  [[nodiscard]] const std::map<int, Rank>& ranks() const noexcept { return ranks_; }
  [[nodiscard]] std::string window_name(int rank, Handle window) const;
  /// `file:line` or the like; empty if the trace does not say.
  [[nodiscard]] std::string site(int rank, std::uint64_t place) const;
  [[nodiscard]] std::string site(int rank, const trace::Event& event) const {
    return event.act.place != trace::kNoPlace ? site(rank, event.act.place) : std::string();
  }
  /// The MPI call there; empty likewise.
  [[nodiscard]] std::string call(int rank, std::uint64_t place) const;
  /// The ranks of MPI_COMM_WORLD, with or without a trace.
  [[nodiscard]] int size() const noexcept;
  /// The last time at which a rank is known to have run.
  [[nodiscard]] std::int64_t end_ns() const noexcept { return end_ns_; }
  /// What is missing from the traces, in sentences.
  [[nodiscard]] const std::vector<std::string>& gaps() const noexcept { return gaps_; }

 private:
  void add_file(const std::filesystem::path& file, std::vector<Rank>& found);
  void keep_latest_job(std::vector<Rank> found);
  void survey();
  [[nodiscard]] std::string place_text(int rank, std::uint64_t place) const;
  [[nodiscard]] std::vector<trace::Event> events_of(const Rank& rank) const;

  std::map<int, Rank> ranks_;
  std::int64_t start_ns_ = INT64_MAX;
  std::int64_t end_ns_ = 0;
  std::vector<std::string> gaps_;
};

}  // namespace transom::tools
