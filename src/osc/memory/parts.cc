#include "osc/memory/parts.h"

namespace transom::osc {
namespace {

struct Verification {
  Errc status;
};

/// A table of handles for fewer ranks is not worth a file and a mapping for each window.
constexpr int kMaxUnsharedRanks = 4096;

}  // namespace

Parts::Parts(const Communicator& communicator, const Part& own, const std::unique_ptr<Error>& failure,
             bool gather, std::optional<int> keeper) {
  if (gather) {
    gathered_ = communicator.exchange(own, failure);
    return;
  }
  requested_->emplace(communicator.rank(), own);
  // No window has the handle of a rank that has failed. So if one has, all go on to hear which.
  const Handle window = failure ? Handle::none : own.window;
  if (communicator.all_have(static_cast<std::uint64_t>(window)) && !failure) {
    common_window_ = window;
    return;
  }
  communicator.scan(Verification{}, failure, [](int /*rank*/, Verification /*one*/) {});
  *windows_ = RankTable(communicator, bytes_of(window),
                        communicator.size() > kMaxUnsharedRanks ? keeper : std::nullopt);
}

Part& Parts::of(int rank) {
  if (gathered()) return gathered_[rank];
  const auto [entry, is_new] = requested_->try_emplace(rank);
  if (is_new)
    entry->second.window =
        windows_.peek() == nullptr ? common_window_ : load<Handle>(windows_->row(rank).data());
  return entry->second;
}

}  // namespace transom::osc
