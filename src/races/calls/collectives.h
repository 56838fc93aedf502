// Collectives, and the calls that make communicators. The clocks travel by one more collective on the same
// communicator. A template's arguments are positions in MPI's signature.
#pragma once

#include "races/calls/call.h"

namespace transom::races {

/// Along which a collective orders its ranks.
enum class Flow : std::uint8_t { all, from_root, to_root, prefix };

/// A root comes just before the communicator, and a request just after it.
int collective(Checker& checker, const Call& call, Flow flow, int comm_at, bool blocking);
/// `parent_at` is negative if only the new communicator's ranks make the call, and `new_at` if that is a
/// duplicate.
int constructor(Checker& checker, const Call& call, int parent_at, int new_at);

template <Flow kFlow, int kComm>
int on_collective(Checker& checker, const Call& call) {
  return collective(checker, call, kFlow, kComm, true);
}

template <Flow kFlow, int kComm>
int on_icollective(Checker& checker, const Call& call) {
  return collective(checker, call, kFlow, kComm, false);
}

template <int kParent, int kNew>
int on_constructor(Checker& checker, const Call& call) {
  return constructor(checker, call, kParent, kNew);
}

Handler on_idup, on_persistent_collective, on_abort;

}  // namespace transom::races
