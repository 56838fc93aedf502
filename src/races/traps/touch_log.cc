#include "races/traps/touch_log.h"

#include <algorithm>

#include "base/clock.h"

namespace transom::races {
namespace {

class SpinGuard {
 public:
  explicit SpinGuard(std::atomic_flag& flag) noexcept : flag_(flag) {
    while (flag_.test_and_set(std::memory_order_acquire)) cpu_relax();
  }
  SpinGuard(const SpinGuard&) = delete;
  SpinGuard& operator=(const SpinGuard&) = delete;
  ~SpinGuard() { flag_.clear(std::memory_order_release); }

 private:
  std::atomic_flag& flag_;
};

bool extends(const Touch& touch, const Touch& earlier) noexcept {
  return touch.bytes.begin <= earlier.bytes.end && earlier.bytes.begin <= touch.bytes.end &&
         touch.writes == earlier.writes && touch.strand == earlier.strand && touch.frames == earlier.frames;
}

}  // namespace

void TouchLog::count_pages(const Bounds& range, int change) noexcept {
  const Address first = range.begin >> kPageBits;
  const Address last = std::min<Address>((range.end - 1) >> kPageBits, first + Address{kPages} - 1);
  for (Address page = first; page <= last; ++page)
    pages_[page % kPages].fetch_add(change, std::memory_order_relaxed);
}

bool TouchLog::may_matter(const Bounds& bytes) const noexcept {
  for (Address page = bytes.begin >> kPageBits; page <= (bytes.end - 1) >> kPageBits; ++page) {
    if (pages_[page % kPages].load(std::memory_order_relaxed) != 0) return true;
  }
  return false;
}

bool TouchLog::add(Touch touch) noexcept {
  const SpinGuard guard(busy_);
  Recent& recent = recent_[(touch.frames[0] * 2 + (touch.writes ? 1 : 0)) % recent_.size()];
  touch.repeats =
      !touch.writes && recent.instruction == touch.frames[0] && recent.address == touch.bytes.begin;
  recent.instruction = touch.frames[0];
  recent.address = touch.bytes.begin;
  if (recent.index < count_ && extends(touch, touches_[recent.index])) {
    Touch& earlier = touches_[recent.index];
    earlier.bytes = {std::min(earlier.bytes.begin, touch.bytes.begin),
                     std::max(earlier.bytes.end, touch.bytes.end)};
    earlier.repeats |= touch.repeats;
    earlier.recurs |= recent.index + 1 != count_;
    return true;
  }
  if (count_ == kCapacity) return false;
  recent.index = count_;
  touches_[count_++] = touch;
  return true;
}

void TouchLog::take(std::vector<Touch>& touches) {
  const SpinGuard guard(busy_);
  touches.assign(touches_.begin(), touches_.begin() + static_cast<std::ptrdiff_t>(count_));
  count_ = 0;
}

}  // namespace transom::races
