#include "osc/origin/target.h"

namespace transom::osc {
namespace {

/// What may be sent ahead of a lock's grant. The target parks that much, outside the credits.
constexpr std::size_t kMaxParked = 4 * kKiB;
/// Transfers queued for one peer. Beyond that the caller polls instead of queueing more.
constexpr std::size_t kMaxTransfers = 256;

}  // namespace

void Target::make_room(Lock& lock, std::size_t cost) {
  health.require_alive(lock);
  if (sync.lock_state() == LockState::lazy) request_lock(Opcode::lock);
  if (channel.awaits_lock() && channel.park(cost) > kMaxParked) await_lock(lock);
  progress::Peer& peer = *channel.peer;
  if (peer.credits.available()) return;
  if (channel.streams().want_ack(peer, peer.open_number - 1)) channel.send();
  health.wait(lock, {WaitReason::operations, "credit"}, [&] { return peer.credits.available(); });
  health.require_alive(lock);
}

void Target::throw_failure() {
  Lock lock = channel.lock();
  health.fail(lock);
}

void Target::await_reply(Lock& lock, Handle read, const char* what) {
  SlotTable<PendingRead>& reads = channel.reads();
  channel.send();
  const auto failure = capture_error([&] {
    health.wait(lock, {WaitReason::operations, what}, [&] { return reads.find(read) == nullptr; });
  });
  reads.erase(read);
  if (failure) throw Error(*failure);
  health.require_alive(lock);
}

void Target::await_lock(Lock& lock) {
  if (sync.lock_state() == LockState::lazy) request_lock(Opcode::lock);
  if (!channel.awaits_lock()) return;
  channel.send();
  const FlushPoint grant{{}, channel.lock_requests()};
  health.wait(lock, {WaitReason::lock, "the lock"}, [&] { return channel.granted(grant); });
  health.require_alive(lock);  // The grant may have crossed the request's withdrawal.
}

void Target::await_earlier_transfers(Lock& lock, bool updates) {
  await_transfers(lock, channel.order.transfer_before(updates));
  channel.order.forget_transfers(channel.peer->transfers_done);
}

void Target::await_direct_access(Lock& lock, bool updates) {
  health.require_alive(lock);
  await_lock(lock);
  const FlushPoint earlier{{channel.order.frame(), channel.order.transfer_before(updates)}};
  channel.request_ack(earlier);
  health.wait(lock, {WaitReason::operations, "earlier operations"}, [&] { return channel.reached(earlier); });
}

std::uint64_t Target::submit(Lock& lock, progress::Transfer transfer) {
  progress::Peer& peer = *channel.peer;
  progress::Network& network = *channel.streams().network();
  const auto has_room = [&] {
    return peer.transfers.empty() || (peer.transfers.size() < kMaxTransfers && !network.lacks_slot(transfer));
  };
  if (!has_room()) {
    channel.streams().want_transfers(peer, peer.transfers_submitted());
    health.wait(lock, {WaitReason::operations, "earlier transfers"}, has_room);
  }
  network.prepare(lock, transfer);
  if (failed()) {
    transfer.registration.reset();  // Its endpoint may close while the failure is awaited.
    health.fail(lock);
  }
  return channel.submit(std::move(transfer));
}

void Target::await_transfers(Lock& lock, std::uint64_t number) {
  channel.streams().want_transfers(*channel.peer, number);
  health.wait(lock, {WaitReason::operations, "earlier transfers"},
              [&] { return channel.peer->transfers_done >= number; });
}

Wait Target::wait_for(const FlushPoint& point) const noexcept {
  if (!channel.granted(point)) return {WaitReason::lock, "the lock"};
  return {WaitReason::operations, "operations to complete"};
}

void Target::await(Lock& lock, const FlushPoint& point) {
  if (!channel.granted(point)) health.wait(lock, wait_for(point), [&] { return channel.granted(point); });
  health.wait(lock, wait_for(point), [&] { return channel.reached(point); });
  // Once the target has been given up, its acks no longer mean that data has been delivered.
  if (health.given_up()) health.fail(lock);
  if (channel.replies.errors.any()) return report_errors();
  if (channel.reached(channel.flush_point(Completion::remote))) channel.mark_clean();
}

/// Throws this request's deferred error. The target stays dirty while an error awaits the next flush, because
/// flushes skip clean targets.
void Target::report_errors() {
  DeferredErrors& errors = channel.replies.errors;
  const std::optional<Error> error = errors.take(RequestScope::current());
  if (channel.reached(channel.flush_point(Completion::remote)) && !errors.has(RequestId::none))
    channel.mark_clean();
  if (error) throw Error(*error);
}

void Target::complete(Lock& lock, Completion completion) {
  if (completion == Completion::local) channel.note_local_completion(channel.issued());
  const FlushPoint point = channel.flush_point(completion);
  channel.request_ack(point);
  await(lock, point);
}

}  // namespace transom::osc
