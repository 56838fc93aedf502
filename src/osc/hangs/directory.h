#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "osc/context/comm_context.h"

namespace transom::osc {

/// Finds a process by its rank in MPI_COMM_WORLD, in any communicator that has had a window. Thread-safe.
class Directory {
 public:
  using Comm = std::shared_ptr<const CommContext>;

  void add(const Comm& comm);
  /// The largest, which is kept even after the program has freed it. Null before the first window.
  [[nodiscard]] Comm widest() const;
  /// Null if the rank is not known, or cannot be connected to. The engine's lock must be free.
  [[nodiscard]] progress::Peer* connect(int world_rank) const;

 private:
  mutable std::mutex mutex_;
  Comm widest_;
  std::vector<std::weak_ptr<const CommContext>> all_;
};

}  // namespace transom::osc
