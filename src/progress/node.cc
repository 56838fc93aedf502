#include "progress/node.h"

#include "base/log.h"
#include "base/random.h"

namespace transom::progress {

Node::Node(const Settings& settings, int world_rank, std::uint32_t job)
    : shared_memory_(settings.shared_memory),
      mailbox_(arena_),
      card_{.id = ProcessId{random_word()},
            .world_rank = world_rank,
            .job = job,
            .host_id = hash(host_name()),
            .host = decltype(Card::host)::of(host_name()),
            .arena = arena_.name(),
            .mailbox = mailbox_.place()} {}

mr::Neighbour* Node::open(const Card& other) {
  if (other.host_id != card_.host_id || other.id == card_.id) return nullptr;
  const std::lock_guard lock(mutex_);
  // A refusal is remembered too: the way to a peer must not change under its numbered frames.
  auto entry = neighbours_.find(other.id);
  if (entry == neighbours_.end())
    entry = neighbours_.emplace(other.id, mr::Neighbour::open(other.arena)).first;
  return entry->second.get();
}

}  // namespace transom::progress
