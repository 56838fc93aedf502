#pragma once

#include <rdma/fabric.h>

#include <array>
#include <memory>
#include <vector>

#include "base/slot_table.h"

namespace transom::fabric {

/// Turns handles into operation contexts and back, without ever following a pointer that a
/// completion brought. The caller serialises all calls.
///
/// Most providers take any value, and get the handle itself. Those with FI_CONTEXT or FI_CONTEXT2
/// use the context as scratch memory, and get a block that is looked up by address.
class Contexts {
 public:
  explicit Contexts(bool scratch_needed) {
    if (scratch_needed) grow();
  }
  Contexts(const Contexts&) = delete;
  Contexts& operator=(const Contexts&) = delete;

  /// The context for the next post.
  [[nodiscard]] void* next(Handle handle) const noexcept {
    return scratch_needed() ? first_idle_ : reinterpret_cast<void*>(static_cast<std::uintptr_t>(handle));
  }
  /// Follows a post that the provider has accepted, before any other call.
  void open(Handle handle) {
    if (scratch_needed()) lend(handle);
  }
  /// Handle::none if the context is known not to be open.
  Handle close(void* context) noexcept {
    return scratch_needed() ? take_back(context) : Handle{reinterpret_cast<std::uintptr_t>(context)};
  }

 private:
  struct Block {
    fi_context2 scratch;
    Handle handle;  ///< None while the block is idle.
    Block* next_idle;
  };
  using Chunk = std::array<Block, 512>;

  [[nodiscard]] bool scratch_needed() const noexcept { return first_idle_ != nullptr; }
  void grow();
  void rest(Block& block) noexcept;
  void lend(Handle handle);
  Handle take_back(void* context) noexcept;

  std::vector<std::unique_ptr<Chunk>> chunks_;
  Block* first_idle_ = nullptr;  ///< Never null where scratch is needed.
  Block** after_last_idle_ = &first_idle_;
  std::size_t idle_ = 0;
};

}  // namespace transom::fabric
