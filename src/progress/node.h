#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/settings.h"
#include "mr/shm/arena.h"
#include "mr/shm/local_peer.h"
#include "progress/peer/wire.h"
#include "progress/shm/mailbox.h"

namespace transom::progress {

/// This process's place on its node: its ProcInfo, what it shares, and whom it can reach without the
/// provider. Thread-safe.
class Node {
 public:
  Node(const Settings& settings, int world_rank, std::uint32_t job,
       std::shared_ptr<mr::Arena> arena = std::make_shared<mr::Arena>());

  [[nodiscard]] const ProcInfo& proc() const noexcept { return proc_; }
  [[nodiscard]] mr::Arena& arena() noexcept { return *arena_; }
  [[nodiscard]] Mailbox& mailbox() noexcept { return mailbox_; }

  /// True if the settings and the host names allow the two to bypass the provider.
  [[nodiscard]] bool may_share_memory(const ProcInfo& other) const noexcept {
    return shared_memory_ && other.host_id == proc_.host_id && other.id != proc_.id;
  }

  /// Null unless `other` is another process with the same host name and an arena that opens. Throws if a
  /// limit of this process is in the way.
  mr::LocalPeer* open(const ProcInfo& other);

  /// The same, but null also if traffic to `other` must go through the provider.
  mr::LocalPeer* local_peer(const ProcInfo& other) { return may_share_memory(other) ? open(other) : nullptr; }

 private:
  const bool shared_memory_;
  const std::shared_ptr<mr::Arena> arena_;
  Mailbox mailbox_;
  ProcInfo proc_;
  std::mutex mutex_;
  std::unordered_map<ProcessId, std::unique_ptr<mr::LocalPeer>> local_peers_;
};

}  // namespace transom::progress
