#include "fabric/api/contexts.h"

namespace transom::fabric {

void* Contexts::lend(Handle handle) {
  // A block rests before it is lent again, so that a repeated completion finds it idle.
  constexpr std::size_t kResting = 256;
  const std::lock_guard lock(mutex_);
  while (idle_.size() <= kResting) idle_.push_back(&blocks_.emplace_back());
  void* block = idle_.front();
  lent_.emplace(block, handle);
  idle_.pop_front();
  return block;
}

Handle Contexts::take_back(void* context) {
  const std::lock_guard lock(mutex_);
  const auto entry = lent_.extract(context);
  if (entry.empty()) return Handle::none;
  idle_.push_back(context);
  return entry.mapped();
}

}  // namespace transom::fabric
