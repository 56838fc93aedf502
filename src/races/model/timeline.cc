#include "races/model/timeline.h"

#include <algorithm>

namespace transom::races {

bool join(VectorClock& clock, std::span<const Tick> other) noexcept {
  bool changed = false;
  for (std::size_t i = 0; i < std::min(clock.size(), other.size()); ++i) {
    changed |= other[i] > clock[i];
    clock[i] = std::max(clock[i], other[i]);
  }
  return changed;
}

Timeline::Timeline(int rank, int ranks, int strands)
    : strands_(strands, Strand{VectorClock(ranks * strands + 1)}), first_agent_(rank * strands) {}

Moment Timeline::begin() {
  Strand& strand = strands_[chosen];
  if (strand.released) end();
  strand.released = false;
  if (lost_for_good_) lose_track();
  if (!strand.snapshot) strand.snapshot = std::make_shared<VectorClock>(strand.clock);
  return {{agent(), strand.clock[agent()]}, strand.snapshot};
}

Event Timeline::end() noexcept {
  Strand& strand = strands_[chosen];
  strand.version = ++versions_;
  return {agent(), ++strand.clock[agent()]};
}

const VectorClock& Timeline::release() noexcept {
  if (lost_for_good_) lose_track();
  strands_[chosen].released = true;
  return peek();
}

void Timeline::acquire(std::span<const Tick> clock) noexcept {
  Strand& strand = strands_[chosen];
  if (!join(strand.clock, clock)) return;
  strand.snapshot.reset();
  strand.version = ++versions_;
}

void Timeline::follow(int strand) noexcept {
  strands_[strand].released = true;
  acquire(strands_[strand].clock);
}

void Timeline::lower_to_other_strands(VectorClock& floor) const noexcept {
  for (int other = 0; other < strands(); ++other) {
    if (other == chosen || (other != 0 && strands_[other].threads == 0)) continue;
    std::ranges::transform(floor, strands_[other].clock, floor.begin(), std::ranges::min);
  }
}

void Timeline::lose_track() noexcept {
  Strand& strand = strands_[chosen];
  if (strand.clock.back() > generation_) return;
  strand.clock.back() = generation_ + 1;
  strand.version = ++versions_;
}

}  // namespace transom::races
