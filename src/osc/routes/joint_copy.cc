#include "osc/routes/joint_copy.h"

#include <thread>

#include "progress/intervals.h"

namespace transom::osc {
namespace {

/// False, with no copy open, if the target is unlikely to help.
bool open_and_offer(Target& target, Opcode opcode, CopyOffer offer) {
  const Lock lock = target.channel.lock();
  progress::Peer& peer = *target.channel.peer;
  if (target.failed() || !progress::Streams::is_polling(peer, progress::intervals::kAttentionSpan))
    return false;
  const auto pace = target.paths.mapped ? JointCopy::Pace::slower : JointCopy::Pace::same;
  const std::optional<std::uint32_t> serial = target.paths.shared_state->copy.open(offer.bytes, pace);
  if (!serial) return false;
  offer.serial = *serial;
  store(target.channel.append_sync(Opcode::offer_copy, static_cast<std::uint8_t>(opcode)), offer);
  target.channel.send();
  return true;
}

void await_target(Target& target, JointCopy& joint) {
  const auto done = [&] { return !joint.target_is_copying(); };
  if (done()) return;
  const auto failure = capture_error([&] {
    Lock lock = target.channel.lock();
    target.health.wait(lock, {WaitReason::operations, "the target's share of a copy"}, done);
  });
  if (!failure) return;
  joint.cut_off();
  // A call to the kernel that has begun ends even if its process is stopped.
  for (int waited_ms = 0; waited_ms < 100 && !done(); ++waited_ms)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  throw Error(*failure);
}

/// Waits for the target's piece, or cuts the target off, even if `copy` has failed or thrown.
bool take_pieces(Target& target, const CopyOffer& offer, const CopyBlock& copy) {
  JointCopy& joint = target.paths.shared_state->copy;
  bool copied = true;
  std::unique_ptr<Error> failure;
  do {
    while (const auto piece = joint.take_front()) {
      if (!copied || failure) continue;
      failure = capture_error([&] {
        copied = copy(pointer_to(offer.buffer) + piece->offset(),
                      offer.offset + static_cast<Address>(piece->offset()), piece->bytes(offer.bytes));
      });
    }
    await_target(target, joint);
  } while (!joint.try_close());
  if (failure) throw Error(*failure);
  return copied;
}

}  // namespace

bool copy_jointly(Target& target, const Operation& operation, const CopyBlock& copy) {
  TRANSOM_ASSERT(engine_unlocked() && operation.contiguous());
  for (std::uint64_t done = 0; done < operation.bytes; done += JointCopy::kMaxBytes) {
    const CopyOffer offer{operation.target.start() + static_cast<Address>(done),
                          operation.local().start() + static_cast<Address>(done),
                          static_cast<std::uint32_t>(std::min(operation.bytes - done, JointCopy::kMaxBytes)),
                          0};
    if (open_and_offer(target, operation.opcode, offer)) {
      if (!take_pieces(target, offer, copy)) return false;
    } else {
      // All the rest at once, since memcpy has better ways for what no cache holds.
      return copy(pointer_to(offer.buffer), offer.offset, operation.bytes - done);
    }
  }
  return true;
}

}  // namespace transom::osc
