#pragma once

#include "osc/handlers/sender.h"

namespace transom::osc {

/// The target's side of a JointCopy: copies pieces until none is left. It declines an offer that it cannot
/// check or carry out, which leaves all to the origin. The sender's window exists.
void take_offer(const Sender& sender, const CopyOffer& offer, bool is_put) noexcept;

}  // namespace transom::osc
