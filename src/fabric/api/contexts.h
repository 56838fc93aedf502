#pragma once

#include <rdma/fabric.h>

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "base/slot_table.h"

namespace transom::fabric {

/// Turns handles into operation contexts and back, without ever following a pointer that a
/// completion brought. Thread-safe.
///
/// Most providers take any value, and get the handle itself. Those with FI_CONTEXT or FI_CONTEXT2
/// use the context as scratch memory, and get a block that is looked up by address.
class Contexts {
 public:
  explicit Contexts(bool scratch_needed) noexcept : scratch_needed_(scratch_needed) {}

  [[nodiscard]] bool scratch_needed() const noexcept { return scratch_needed_; }
  static void* plain(Handle handle) noexcept {
    return reinterpret_cast<void*>(static_cast<std::uintptr_t>(handle));
  }
  /// Only where scratch is needed.
  void* lend(Handle handle);

  /// Handle::none if the context is known not to be open.
  Handle close(void* context) {
    return scratch_needed_ ? take_back(context) : Handle{reinterpret_cast<std::uintptr_t>(context)};
  }

 private:
  struct Block {
    fi_context2 scratch;
    Handle handle;  ///< None while the block is idle.
    Block* next_idle;
  };
  using Chunk = std::array<Block, 512>;

  void rest(Block& block) noexcept;
  Handle take_back(void* context);

  const bool scratch_needed_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Chunk>> chunks_;
  Block* first_idle_ = nullptr;
  Block** after_last_idle_ = &first_idle_;
  std::size_t idle_ = 0;
};

}  // namespace transom::fabric
