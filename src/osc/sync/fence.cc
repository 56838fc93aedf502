#include "osc/sync/fence.h"

namespace transom::osc {

void Fence::run(Asserts asserts) {
  if (epochs_.access() != Epoch::fence) epochs_.require_no_access();
  if (epochs_.exposed()) fail(Errc::sync, "an exposure epoch is still open; MPI_Win_wait is missing");
  barrier_.prepare();
  epochs_.set_access(asserts.no_succeed ? Epoch::none : Epoch::fence_idle);

  progress::Engine& engine = context_.engine();
  Lock lock = engine.lock();
  barrier_.enter();
  std::unique_ptr<Error> failure;
  // A dynamic window's target may refuse an operation, and this fence must report that. Loads and
  // stores on a shared window cannot be held back until the frames have arrived.
  if (context_.comm.size() == 2 && context_.flavor != Flavor::dynamic && context_.flavor != Flavor::shared) {
    failure = fence_two_ranks(lock);
  } else {
    if (targets_.any_dirty()) failure = targets_.complete_all(lock, Completion::remote);
    // Needed even with nothing to complete: a peer's next get must see this rank's earlier stores.
    auto broken = barrier_.run(lock, WaitReason::fence);
    if (!failure) failure = std::move(broken);
  }
  lock.unlock();
  targets_.recover();
  engine.poll_seldom();  // The rank that comes last never waits, and so would never poll.
  if (failure) throw Error(*failure);
}

/// With no third rank to wait for, the fence takes half a round trip. The next epoch's frames follow this
/// epoch's in the same stream.
std::unique_ptr<Error> Fence::fence_two_ranks(Lock& lock) {
  Target& other = targets_.at(lock, 1 - context_.rank);
  // Transfers are not ordered against frames. With the provider's atomics, this rank has some on itself.
  auto lost = capture_error([&] {
    other.await_transfers(lock);
    if (context_.provider_atomics != nullptr) targets_.at(lock, context_.rank).await_transfers(lock);
  });
  const FlushPoint reads = other.channel.flush_point(Completion::local);
  const auto await_reads = [&] {
    other.channel.request_ack(reads);
    other.await(lock, reads);
  };
  // A get may be bound for this rank's window, which a local peer that has mapped it reaches past the stream.
  if (!lost && !other.channel.reached(reads) &&
      context_.engine().node().may_share_memory(other.channel.peer->proc) &&
      targets_.at(lock, context_.rank).part.memory.bytes != 0) {
    lost = capture_error(await_reads);
  }
  auto broken = barrier_.run(lock, WaitReason::fence);
  other.channel.revoke();
  other.channel.order.keep_behind_frame(other.channel.peer->open_number - 1);
  // Also after a timeout, or the data would come when the program has its buffers back.
  auto unread = capture_error(await_reads);
  return std::move(lost ? lost : broken ? broken : unread);
}

}  // namespace transom::osc
