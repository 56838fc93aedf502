#include "fabric/api/contexts.h"

#include "base/bytes.h"

namespace transom::fabric {

void Contexts::rest(Block& block) noexcept {
  block.next_idle = nullptr;
  *std::exchange(after_last_idle_, &block.next_idle) = &block;
  ++idle_;
}

void Contexts::grow() {
  for (Block& block : *chunks_.emplace_back(std::make_unique<Chunk>())) rest(block);
}

void Contexts::lend(Handle handle) {
  // A block rests before it is lent again, so that a repeated completion finds it idle.
  constexpr std::size_t kResting = 256;
  std::exchange(first_idle_, first_idle_->next_idle)->handle = handle;
  if (--idle_ <= kResting) grow();  // Last, since the provider has the block whether or not this throws.
}

Handle Contexts::take_back(void* context) noexcept {
  for (const auto& chunk : chunks_) {
    const std::uint64_t offset = address_of(context) - address_of(chunk.get());
    if (offset >= sizeof(Chunk) || offset % sizeof(Block) != 0) continue;
    Block& block = (*chunk)[offset / sizeof(Block)];
    if (block.handle != Handle::none) rest(block);
    return std::exchange(block.handle, Handle::none);
  }
  return Handle::none;
}

}  // namespace transom::fabric
