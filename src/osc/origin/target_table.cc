// First contact with a rank of the window, and finding the ways to its memory.

#include "osc/window.h"

namespace transom::osc {

Target& Window::contact(int rank) {
  if (static_cast<std::size_t>(rank) >= targets_.size()) fail_rank(rank);
  // The first of these may call the host, which must not hold up calls on other targets.
  note_name(origin_);
  progress::Peer* peer =
      rank != origin_.rank || provider_atomics_ != nullptr ? &team_->connect(rank) : nullptr;
  const std::lock_guard guard(contact_mutex_);
  if (Target* found = known(rank)) return *found;

  const auto target = std::make_shared<Target>(origin_, rank, parts_.of(rank));
  target->peer = peer;
  if (target->own() || parts_.gathered()) chart(*target);

  const Lock lock = engine().lock();
  contacted_.push_back(target);
  target->answers.peer = target->peer;
  target->answers.failed = target->peer != nullptr && target->peer->failure;
  target->handle = origin_.runtime.tables().answers.insert(&target->answers);
  targets_[rank].store(target.get(), std::memory_order_release);
  return *target;
}

Target& Window::reach(Lock& lock, int rank) {
  if (Target* found = known(rank)) return *found;
  const Unlocked unlocked(lock);
  return contact(rank);
}

/// Several threads may ask at once. The first to be answered charts the target.
void Window::ask_for_part(Target& target) {
  Part part;
  Lock lock = engine().lock();
  if (target.failed()) target.fail(lock);
  const Handle read = target.expect(part);
  store(target.signal(Kind::ask_part), read);
  counters.add(Counter::part_lookups);
  target.await_answer(lock, read, "the description of the target's memory");
  lock.unlock();

  const std::lock_guard guard(contact_mutex_);
  if (target.charted) return;
  lock.lock();
  parts_.of(target.rank) = part;
  lock.unlock();
  chart(target);
}

/// Needs the contact mutex, and the engine's lock free.
void Window::chart(Target& target) {
  if (target.own()) {
    target.control = exposure_.control;
    if (!target.part.on_gpu) target.mapped = exposure_.base;
  } else if (mr::Neighbour* neighbour = target.peer->neighbour) {
    if (const auto failure = attempt([&] { map_neighbour(target, *neighbour); })) {
      if (neighbour->alive()) throw Error(*failure);
      const Lock lock = engine().lock();
      engine().streams().note_death(*target.peer, {});
    }
  }

  const Lock lock = engine().lock();
  if (target.control != nullptr) target.seat = target.control->seats() + team_->seat();
  if (team_->network() != nullptr && target.part.key != mr::KeyDescriptor::none()) accept_key(target);
  find_short_ways(target);
  target.charted.store(true, std::memory_order_release);
}

void Window::map_neighbour(Target& target, mr::Neighbour& neighbour) {
  const Part& part = target.part;
  target.control_view = neighbour.map(part.control);
  if (shared_) {
    target.mapped = address_of(shared_->of(target.rank));
  } else if (part.memory.bytes != 0 && part.on_gpu) {
    target.import = std::make_unique<Import>(load<Export>(neighbour.map(part.memory).data));
  } else if (part.memory.bytes != 0) {
    target.memory_view = neighbour.map(part.memory);
    target.mapped = address_of(target.memory_view.data + part.skip);
  }
  target.control = reinterpret_cast<Control*>(target.control_view.data);
}

void Window::accept_key(Target& target) {
  // A NIC is slow at long vectors, cxi taking one element at a time. Unasked, it gets only memory that
  // is too small for them: that of counters, locks and queues.
  constexpr std::uint64_t kMostCounterBytes = 64 * kKiB;
  const Part& part = target.part;
  const progress::Card& card = team_->card(target.rank);
  target.nic_accumulates =
      provider_atomics_ != nullptr && !part.on_gpu &&
      (part.size <= kMostCounterBytes || origin_.runtime.settings().atomics == AtomicsChoice::provider);
  // The rank can still be synchronised with, so that the window can be freed.
  const auto failure = attempt([&] {
    target.key = team_->network()->registry().accept(
        part.key, {card.world_rank, part.window, mr::KeyUse::window, part.size});
  });
  if (failure) target.key_failure = std::make_unique<Error>(failure->with(card.fields()));
}

void Window::recover_all() {
  const Lock lock = engine().lock();
  origin_.any_blameless.store(false, std::memory_order_relaxed);
  for (const auto& target : contacted_) target->recover();
}

void Window::fail_target(Target& target) {
  Lock lock = engine().lock();
  target.fail(lock);
}

void Window::fail_rank(int rank) const {
  fail(Errc::rank, "there is no rank ", rank, " in a window of ", team_->size());
}

}  // namespace transom::osc
