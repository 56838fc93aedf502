// First contact with a rank of the window, and finding the ways to its memory.

#include "osc/window.h"

namespace transom::osc {

Target& Window::connect(int rank) {
  if (static_cast<std::size_t>(rank) >= targets_.size()) fail_rank(rank);
  // The first of these may call the host, which must not hold up calls on other targets.
  note_name(context_);
  progress::Peer* peer =
      rank != context_.rank || provider_atomics_ != nullptr ? &comm_->connect(rank) : nullptr;
  const std::lock_guard guard(connect_mutex_);
  if (Target* found = known(rank)) return *found;

  const auto target = std::make_shared<Target>(context_, rank, parts_.of(rank));
  target->peer = peer;
  if (target->own() || parts_.gathered()) resolve(*target);

  const Lock lock = engine().lock();
  connected_.push_back(target);
  target->replies.peer = target->peer;
  target->replies.failed = target->peer != nullptr && target->peer->failure;
  target->handle = context_.runtime.tables().replies.insert(&target->replies);
  targets_[rank].store(target.get(), std::memory_order_release);
  return *target;
}

Target& Window::reach(Lock& lock, int rank) {
  if (Target* found = known(rank)) return *found;
  const Unlocked unlocked(lock);
  return connect(rank);
}

/// Several threads may ask at once. The first to be answered resolves the target.
void Window::ask_for_part(Target& target) {
  Part part;
  Lock lock = engine().lock();
  if (target.failed()) target.fail(lock);
  const Handle read = target.expect(part);
  store(target.append_sync(Opcode::ask_part), read);
  counters.add(Counter::part_lookups);
  target.await_reply(lock, read, "the description of the target's memory");
  lock.unlock();

  const std::lock_guard guard(connect_mutex_);
  if (target.resolved) return;
  lock.lock();
  parts_.of(target.rank) = part;
  lock.unlock();
  resolve(target);
}

/// Needs the contact mutex, and the engine's lock free.
void Window::resolve(Target& target) {
  if (target.own()) {
    target.shared_state = exposure_.shared_state;
    if (!target.part.on_gpu) target.mapped = exposure_.base;
  } else if (mr::LocalPeer* local_peer = target.peer->local_peer) {
    if (const auto failure = capture_error([&] { map_local_peer(target, *local_peer); })) {
      if (local_peer->alive()) throw Error(*failure);
      const Lock lock = engine().lock();
      engine().streams().note_death(*target.peer, {});
    }
  }

  const Lock lock = engine().lock();
  if (target.shared_state != nullptr) target.slot = target.shared_state->slots() + comm_->slot();
  if (comm_->network() != nullptr && target.part.key != mr::KeyDescriptor::none()) accept_key(target);
  set_fast_limits(target);
  target.resolved.store(true, std::memory_order_release);
}

void Window::map_local_peer(Target& target, mr::LocalPeer& local_peer) {
  const Part& part = target.part;
  target.shared_state_view = local_peer.map(part.shared_state);
  if (shared_) {
    target.mapped = address_of(shared_->of(target.rank));
  } else if (part.memory.bytes != 0 && part.on_gpu) {
    target.ipc = std::make_unique<IpcMapping>(load<IpcExport>(local_peer.map(part.memory).data));
  } else if (part.memory.bytes != 0) {
    target.memory_view = local_peer.map(part.memory);
    target.mapped = address_of(target.memory_view.data + part.skip);
  }
  target.shared_state = reinterpret_cast<SharedState*>(target.shared_state_view.data);
}

void Window::accept_key(Target& target) {
  // A NIC is slow at long vectors, cxi taking one element at a time. Unasked, it gets only memory that
  // is too small for them: that of counters, locks and queues.
  constexpr std::uint64_t kMaxCounterBytes = 64 * kKiB;
  const Part& part = target.part;
  const progress::ProcInfo& proc = comm_->proc(target.rank);
  target.nic_accumulates =
      provider_atomics_ != nullptr && !part.on_gpu &&
      (part.size <= kMaxCounterBytes || context_.runtime.settings().atomics == AtomicsChoice::provider);
  // The rank can still be synchronised with, so that the window can be freed.
  const auto failure = capture_error([&] {
    target.key = comm_->network()->registry().accept(
        part.key, {proc.world_rank, part.window, mr::KeyUse::window, part.size});
  });
  if (failure) target.key_failure = std::make_unique<Error>(failure->with(proc.fields()));
}

void Window::recover_all() {
  const Lock lock = engine().lock();
  context_.any_blameless.store(false, std::memory_order_relaxed);
  for (const auto& target : connected_) target->recover();
}

void Window::fail_target(Target& target) {
  Lock lock = engine().lock();
  target.fail(lock);
}

void Window::fail_rank(int rank) const {
  fail(Errc::rank, "there is no rank ", rank, " in a window of ", comm_->size());
}

}  // namespace transom::osc
