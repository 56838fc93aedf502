// The order among the threads of an instrumented program, as its calls to libgomp, to POSIX threads and to
// ThreadSanitizer's atomics give it.
//
// Each thread of a parallel region has a strand, and tasks run on strand 0. All barriers and joins pass
// through one clock, and all locks and atomics through another. That orders more than the program does, which
// can hide a race, but not invent one.
#pragma once

#include <functional>

#include "races/model/timeline.h"

namespace transom::races::threads {

inline constexpr int kStrands = 8;

/// Calls its argument with the checker's lock, after the logged accesses have been stamped.
using WithTimeline = void(const std::function<void(Timeline&)>&);

/// For a program without OpenMP, pass null. Only its atomics are then listened to, since one may poll a
/// window.
void follow(WithTimeline* with_timeline);

}  // namespace transom::races::threads
