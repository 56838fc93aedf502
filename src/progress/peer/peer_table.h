#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "progress/peer/peer.h"

namespace transom::progress {

/// Owns the Peers. None is ever removed or moved. Guarded by the engine's lock.
class PeerTable {
 public:
  /// In the order in which they were added.
  [[nodiscard]] const std::vector<std::unique_ptr<Peer>>& all() const noexcept { return all_; }

  [[nodiscard]] Peer* find(ProcessId id) const noexcept {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : nullptr;
  }
  Peer& find_or_add(ProcessId id) {
    if (Peer* known = find(id)) return *known;
    Peer& peer = *all_.emplace_back(std::make_unique<Peer>(id, all_.size()));
    by_id_.emplace(id, &peer);
    return peer;
  }

 private:
  std::vector<std::unique_ptr<Peer>> all_;
  std::unordered_map<ProcessId, Peer*> by_id_;
};

}  // namespace transom::progress
