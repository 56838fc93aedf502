#pragma once

#include <array>
#include <memory>
#include <vector>

#include "progress/peer/wire.h"

namespace transom::progress {

/// A buffer for one message. Only the pages in use are ever touched.
struct Frame {
  std::size_t size = 0;
  alignas(kCacheLine) std::array<std::byte, kLargePayload + kFrameOverhead> data;
};

using FramePtr = std::unique_ptr<Frame>;

/// Recycles frames, the warmest first. Not thread-safe.
class FramePool {
 public:
  FramePtr take() {
    if (idle_.empty()) return std::make_unique_for_overwrite<Frame>();
    FramePtr frame = std::move(idle_.back());
    idle_.pop_back();
    return frame;
  }

  void give_back(FramePtr frame) {
    if (idle_.size() < kKept) idle_.push_back(std::move(frame));
  }

 private:
  static constexpr std::size_t kKept = 64;

  std::vector<FramePtr> idle_;
};

}  // namespace transom::progress
