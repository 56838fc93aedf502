#pragma once

#include <memory>
#include <span>

#include "base/settings.h"
#include "datatype/cursor.h"
#include "mr/gpu/driver.h"
#include "progress/streams.h"

namespace transom::osc {

/// A queue of copies on one GPU, and the pinned memory through which data passes between it and the
/// CPU. Copies are under way until `wait`. One thread at a time.
///
/// A GPU has one staging buffer for the engine, so that no long copy of the program's holds the engine up,
/// and a few for the program's threads. They last as long as the process.
class StagingBuffer {
 public:
  /// Long enough to reach most of the bus's speed, and short enough to overlap with the network.
  static constexpr std::size_t kSliceBytes = 256 * kKiB;
  static constexpr std::size_t kPinnedBytes = 3 * kSliceBytes;

  struct GiveBack {
    void operator()(StagingBuffer* staging) const noexcept;
  };
  using Loan = std::unique_ptr<StagingBuffer, GiveBack>;

  StagingBuffer(mr::Gpu& gpu, const Settings& settings);

  // These two may wait for a kernel, the first time, so the engine's lock must be free.
  /// Waits if the program's other threads have all of them.
  static Loan borrow(mr::Gpu& gpu, const Settings& settings);
  static void prepare_engine(mr::Gpu& gpu, const Settings& settings);
  /// `prepare_engine` must have been called for the GPU. Needs the engine's lock.
  static StagingBuffer& of_engine(mr::Gpu& gpu);

  [[nodiscard]] mr::Gpu& gpu() const noexcept { return gpu_; }
  [[nodiscard]] std::byte* pinned() const noexcept { return pinned_.get(); }

  /// Each block of either side may be anywhere: on any GPU, or in system memory.
  void copy(Cursor& to, Cursor& from, std::uint64_t bytes);
  /// The same between a buffer and a part of the pinned memory.
  void download(std::byte* to, Cursor& from, std::uint64_t bytes);
  void upload(Cursor& to, const std::byte* from, std::uint64_t bytes);

  /// As accumulate, for runs of `bytes` in all. `scratch` is pinned, and twice as long. If the
  /// caller `fetches`, the old values are at its front after `wait`.
  void accumulate(std::span<const Run> runs, Address base, std::uint64_t bytes, Element element, Op op,
                  const std::byte* operand, bool fetches, std::byte* scratch);

  /// For the engine's buffer, whose waits hold the engine's lock: has them tell peers that this process
  /// lives.
  void reassure_through(progress::Streams& streams) noexcept { streams_ = &streams; }

  /// Reports a stall if the copies take long.
  void wait();

 private:
  class Side;

  void copy(Side to, Side from, std::uint64_t bytes);
  void reassure_peers();

  mr::Gpu& gpu_;
  const Duration warn_after_;
  const Duration reassure_after_;
  progress::Streams* streams_ = nullptr;
  std::unique_ptr<mr::CopyQueue> queue_;
  mr::GpuMemory pinned_;
  bool busy_ = false;
};

}  // namespace transom::osc
