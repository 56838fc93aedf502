#pragma once

#include <span>

#include "osc/hangs/directory.h"
#include "osc/hangs/location_server.h"

namespace transom::osc {

/// Asks ranks of MPI_COMM_WORLD, this one included, where they are. Thread-safe. The methods block, with the
/// engine's lock free, while the progress threads carry the messages.
class LocationClient {
 public:
  using Replies = LocationServer::Inbox;

  LocationClient(Runtime& runtime, const Directory& directory, LocationServer& server) noexcept
      : runtime_(runtime), directory_(directory), server_(server) {}

  [[nodiscard]] int own_rank() const noexcept { return runtime_.engine().node().proc().world_rank; }

  /// A rank that does not answer has no reply. One that has not found its place within `limit` has none in
  /// it.
  Replies ask(std::span<const int> ranks, LocationQuery query, Duration limit);
  std::optional<LocationReply> ask(int rank, const LocationQuery& query, Duration limit = {});

  /// True if this rank is to report on the topic. The first rank of `comm` that answers decides.
  bool claim(const CommContext& comm, std::uint64_t topic, Duration waited);

  /// No rank answers any more.
  void stop() noexcept { stopped_ = true; }
  [[nodiscard]] bool stopped() const noexcept;

 private:
  bool send(int rank, LocationQuery query);

  Runtime& runtime_;
  const Directory& directory_;
  LocationServer& server_;
  std::atomic<bool> stopped_{false};
};

}  // namespace transom::osc
