#include "osc/hangs/directory.h"

#include <algorithm>

namespace transom::osc {
namespace {

/// A communicator with spawned processes has some ranks twice.
std::optional<int> rank_in(const CommContext& comm, int world_rank) {
  const auto wanted = [&, job = comm.proc(comm.rank()).job](const progress::ProcInfo& proc) {
    return proc.world_rank == world_rank && proc.job == job;
  };
  if (world_rank >= 0 && world_rank < comm.size() && wanted(comm.proc(world_rank))) return world_rank;
  const auto procs = comm.procs();
  const auto found = std::ranges::find_if(procs, wanted);
  return found != procs.end() ? std::optional<int>(found - procs.begin()) : std::nullopt;
}

}  // namespace

void Directory::add(const Comm& comm) {
  const std::lock_guard lock(mutex_);
  std::erase_if(all_, [](const auto& known) { return known.expired(); });
  all_.push_back(comm);
  if (!widest_ || comm->size() > widest_->size()) widest_ = comm;
}

Directory::Comm Directory::widest() const {
  const std::lock_guard lock(mutex_);
  return widest_;
}

progress::Peer* Directory::connect(int world_rank) const {
  Comm comm;
  std::optional<int> rank;
  {
    const std::lock_guard lock(mutex_);
    for (auto next = all_.begin(); !rank && next != all_.end(); ++next) {
      comm = next->lock();
      if (comm) rank = rank_in(*comm, world_rank);
    }
  }
  progress::Peer* peer = nullptr;
  if (rank) std::ignore = capture_error([&] { peer = &comm->connect(*rank); });
  return peer;
}

}  // namespace transom::osc
