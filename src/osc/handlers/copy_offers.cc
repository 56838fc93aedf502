#include "osc/handlers/copy_offers.h"

#include "telemetry/counters.h"

namespace transom::osc {

void take_offer(const Sender& sender, const CopyOffer& offer, bool is_put) noexcept {
  const Exposure& exposure = *sender.exposure;
  mr::LocalPeer* origin = sender.peer.local_peer;
  if (origin == nullptr || !origin->attachable() || !exposure.gpu_regions.empty() ||
      !exposure.holds({offer.offset, offer.bytes, 0, 1})) {
    return;
  }
  JointCopy& joint = exposure.shared_state->copy;
  while (const auto piece = joint.take_back(offer.serial)) {
    const std::uint64_t bytes = piece->bytes(offer.bytes);
    iovec here{pointer_to(exposure.base + offer.offset) + piece->offset(), bytes};
    const std::span<iovec> there = joint.guarded({pointer_to(offer.buffer) + piece->offset(), bytes});
    const bool copied =
        bytes != 0 && (is_put ? origin->read({&here, 1}, there) : origin->write({&here, 1}, there));
    joint.finish(*piece, copied);
    if (copied) counters.add(Counter::helped_bytes, bytes);
  }
}

}  // namespace transom::osc
