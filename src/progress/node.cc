#include "progress/node.h"

#include "base/log.h"
#include "base/random.h"

namespace transom::progress {

Node::Node(const Settings& settings, int world_rank, std::uint32_t job, std::shared_ptr<mr::Arena> arena)
    : shared_memory_(settings.shared_memory),
      arena_(std::move(arena)),
      mailbox_(*arena_),
      proc_{.id = ProcessId{random_word()},
            .world_rank = world_rank,
            .job = job,
            .host_id = hash(host_name()),
            .host = decltype(ProcInfo::host)::of(host_name()),
            .arena = arena_->name(),
            .mailbox = mailbox_.place()} {}

mr::LocalPeer* Node::open(const ProcInfo& other) {
  if (other.host_id != proc_.host_id || other.id == proc_.id) return nullptr;
  const std::lock_guard lock(mutex_);
  // A refusal is remembered too: the way to a peer must not change under its numbered frames.
  auto entry = local_peers_.find(other.id);
  if (entry == local_peers_.end())
    entry = local_peers_.emplace(other.id, mr::LocalPeer::open(other.arena)).first;
  return entry->second.get();
}

}  // namespace transom::progress
