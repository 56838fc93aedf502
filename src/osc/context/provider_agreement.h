// How the ranks of a communicator come to one provider.
//
// Each opens the best that it has, and all gather the outcomes. Ranks on different fabrics try once more, on
// one of them. Unless they then agree, the best provider that any has tried is passed over, one rank says
// why, and those that had it try their next. That ends in an error if the user has named the provider, or if
// a rank's earlier windows use it.
#pragma once

#include <memory>
#include <span>

#include "osc/context/runtime.h"

namespace transom::osc {

/// Collective. Returns the network that this rank has opened; null if it keeps the one that it had.
std::unique_ptr<progress::Network> agree_on_provider(Runtime& runtime, const Communicator& communicator,
                                                     std::span<const progress::ProcInfo> procs,
                                                     fabric::Locality locality);

}  // namespace transom::osc
