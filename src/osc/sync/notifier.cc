#include "osc/sync/notifier.h"

namespace transom::osc {

void Notifier::synchronize(Lock& lock) {
  barrier_.enter();
  if (const auto broken = barrier_.run(lock, WaitReason::fence)) throw Error(*broken);
}

/// After the first barrier no rank uses the old counters, and before the second none asks for the new.
void Notifier::replace_counters(std::size_t count, bool same_everywhere) {
  epochs_.require_open();
  barrier_.prepare();
  std::shared_ptr<NotificationCounters> fresh;
  // A rank that fails here still takes part, with none.
  const auto unmade = capture_error([&] {
    if (count != 0) fresh = std::make_shared<NotificationCounters>(context_.engine().node().arena(), count);
  });
  Known forgotten{same_everywhere, {}};  // What it gets is unmapped with the lock free, as `fresh` is freed.
  Lock lock = context_.engine().lock();
  const auto incomplete = targets_.complete_all(lock, Completion::remote);
  synchronize(lock);
  retire_counters();
  std::swap(exposure_.counters, fresh);
  targets_.for_each([](Target& target) { target.paths.counters = nullptr; });
  std::swap(*known_, forgotten);
  synchronize(lock);
  if (unmade || incomplete) throw Error(unmade ? *unmade : *incomplete);
}

/// Several threads may look at once, and all find the same.
const TargetCounters& Notifier::look_up(Target& target) {
  epochs_.require_open();
  targets_.require_resolved(target);
  const std::span<NotificationCounter> mine =
      exposure_.counters ? exposure_.counters->values : std::span<NotificationCounter>();
  TargetCounters found{mine.size(), target.own() ? mine.data() : nullptr};
  const bool local = target.paths.shared_state != nullptr;
  Lock lock = target.channel.lock();
  if (!target.own() && (local || !known_->same_everywhere)) {
    CounterTable table;
    target.health.require_alive(lock);
    const Handle read = target.channel.expect(sizeof table, address_of(&table));
    store(target.channel.append_sync(Opcode::ask_counters), read);
    target.await_reply(lock, read, "the number of the target's counters");
    found.count = table.count;
    if (local && table.count != 0) {
      const Unlocked unlocked(lock);
      // Records do the work if the counters cannot be mapped.
      if (!capture_error([&] { found.view = target.channel.peer->local_peer->map(table.place); }))
        found.mapped = reinterpret_cast<NotificationCounter*>(found.view.data);
    }
  }
  const TargetCounters& kept = known_->all.emplace_back(std::move(found));
  target.paths.counters.store(&kept, std::memory_order_release);
  return kept;
}

void Notifier::send_behind(const Pending& pending, bool reads) {
  Target& target = pending.target;
  Channel& channel = target.channel;
  Lock lock = channel.lock();
  if (target.part.dynamic || target.part.on_gpu) {
    // Only the target finds out that memory is not attached, or that its GPU has failed.
    target.complete(lock, Completion::remote);
    // A refusal does not say whose it is, and another thread may have taken it.
    if (channel.replies.errors.count() != pending.errors) {
      throw channel.replies.errors.take(RequestId::none)
          .value_or(Error(Errc::range, "the target has refused this operation, or one beside it",
                          channel.peer->fields()));
    }
  } else if (channel.transfers_pending()) {
    target.await_transfers(lock);
    target.health.require_alive(lock);
  }
  counters.add(Counter::notifications);
  if (target.own()) return void(pending.mapped[pending.index].fetch_add(1));
  store(target.begin_request(lock, {Opcode::notify}, 0), pending.index);
  // The wait for the data would otherwise need a frame of its own.
  if (reads) channel.streams().want_ack(*channel.peer, channel.peer->open_number);
  channel.send();
}

std::int64_t Notifier::exchange(int index, std::int64_t fresh) {
  std::ignore = value(index);
  NotificationCounters& all = *exposure_.counters;
  if (!all.any_awaited.load(std::memory_order_acquire)) return all.values[index].exchange(fresh);
  const Lock lock = context_.engine().lock();
  const std::int64_t old = all.values[index].exchange(fresh);
  std::erase_if(all.awaited, [&](const std::weak_ptr<NotificationCounters::Goal>& known) {
    const auto goal = known.lock();
    if (goal && goal->index == static_cast<std::size_t>(index) && goal->value <= old) goal->reached = true;
    return !goal || goal->reached;
  });
  all.any_awaited = !all.awaited.empty();
  return old;
}

Request Notifier::threshold(int index, std::int64_t value) {
  epochs_.require_open();
  if (own(index).load(std::memory_order_acquire) >= value) return {};
  const Lock lock = context_.engine().lock();
  return Request(std::make_shared<Threshold>(context_, exposure_.counters, index, value));
}

}  // namespace transom::osc
