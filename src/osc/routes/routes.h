// The routes, each of which has a file of its name. All need the engine's lock free, and take it themselves.
#pragma once

#include "osc/routes/operation.h"

namespace transom::osc {

/// Issues an operation whose buffers are in system memory, by the route that `choose_route` names.
void issue(Target& target, const Operation& operation);

/// The same for an operation whose memory may be on GPUs. Returns false, with nothing done, if none is.
/// `system_buffers_only` is the program's promise for all of this process's buffers.
bool issue_on_gpu(Target& target, const Operation& operation, bool system_buffers_only);

/// By loads and stores in the target's mapped memory. Complete on return.
void issue_mapped(Target& target, const Operation& operation);

/// Packed into frames, for the target's engine to execute.
void issue_frames(Target& target, const Operation& operation);

/// A put or get by cross-memory attach, complete on return. Returns false if the kernel refuses, a dynamic
/// window grants no lease, or the target is waiting and frames are quicker.
bool issue_cma(Target& target, const Operation& operation);

/// A put or get, or an accumulate that is as good as one, by fi_write or fi_read. Returns false if a dynamic
/// window grants no lease, the buffer cannot be registered, or a small operation is better left to frames.
bool issue_direct(Target& target, const Operation& operation);

/// An accumulate by fi_atomic, of an element that the provider takes.
void issue_atomics(Target& target, const Operation& operation);

/// Has the target of a dynamic window check all that the operation would touch, and throws if any of that is
/// not attached.
void probe_attached(Target& target, const Operation& operation);

}  // namespace transom::osc
