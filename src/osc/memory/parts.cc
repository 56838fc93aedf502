#include "osc/memory/parts.h"

namespace transom::osc {
namespace {

struct Outline {
  Errc status;
  Handle window;
};

}  // namespace

Parts::Parts(const Communicator& communicator, const Part& own, const std::unique_ptr<Error>& failure,
             bool gather) {
  if (gather) {
    gathered_ = communicator.exchange(own, failure);
    return;
  }
  requested_.emplace(communicator.rank(), own);
  // No window has the handle of a rank that has failed. So if one has, all go on to hear which.
  const Handle window = failure ? Handle::none : own.window;
  if (communicator.all_have(static_cast<std::uint64_t>(window)) && !failure) {
    common_window_ = window;
    return;
  }
  const std::vector<Outline> outlines = communicator.exchange(Outline{Errc::none, window}, failure);
  windows_.reserve(outlines.size());
  for (const Outline& outline : outlines) windows_.push_back(outline.window);
}

Part& Parts::of(int rank) {
  if (gathered()) return gathered_[rank];
  const auto [entry, is_new] = requested_.try_emplace(rank);
  if (is_new) entry->second.window = windows_.empty() ? common_window_ : windows_[rank];
  return entry->second;
}

}  // namespace transom::osc
