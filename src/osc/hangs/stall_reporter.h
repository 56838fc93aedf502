#pragma once

#include "osc/hangs/findings.h"
#include "osc/hangs/location_client.h"

namespace transom::osc {

/// All that the waiting thread knows of a stall.
struct Stall {
  Fields fields;
  std::string hint;
  StackId stack{};
  int peer = kNoRank;  ///< The rank at fault, in MPI_COMM_WORLD.
  std::uint64_t barrier = 0;
  Duration waited{};
  std::map<int, std::string> places{};  ///< For the summary, of ranks that may have had no window.
};

/// Adds the places to a stall's line, logs it, and follows it with the job's summary. It does so in the
/// background, so a wait that ends meanwhile is not held up. Thread-safe.
class StallReporter {
 public:
  /// `starter` starts this one's thread on behalf of a progress thread.
  StallReporter(Runtime& runtime, const Directory& directory, LocationClient& client,
                Worker& starter) noexcept
      : runtime_(runtime), directory_(directory), client_(client), starter_(starter) {}

  /// The engine's lock must be free.
  void report(const Stall& stall);
  /// The same for a stall that other ranks must be asked about first. `find` runs in the background too.
  void investigate(std::function<std::optional<Stall>()> find);

  /// The fields of `follow_waits`, for a wait that has timed out. Blocks for a few seconds at most, until the
  /// earlier stalls are logged too, since the job may end next. The engine's lock must be free.
  Fields explain_timeout(int peer);

  void finish() noexcept { worker_.finish(); }

 private:
  Fields explain(int peer, std::uint64_t barrier, std::size_t max_hops, Duration limit);
  void write(const Stall& stall);
  void summarize(const Stall& stall, const CommContext* comm);

  Runtime& runtime_;
  const Directory& directory_;
  LocationClient& client_;
  Worker& starter_;
  std::string last_summary_;  ///< Only the worker uses it.
  Worker worker_;
};

/// The ranks of MPI_COMM_WORLD that are asked where `comm` is meant: all, or an even sample of a huge one,
/// since each takes a connection.
std::vector<int> ranks_to_ask(const CommContext& comm);

}  // namespace transom::osc
