#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/settings.h"
#include "datatype/cursor.h"
#include "mr/gpu/driver.h"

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

  // The two steps of an accumulate on runs of `bytes` in all. `scratch` is pinned, and twice as long.

  /// Brings the old values to the front of `scratch`.
  void fetch(std::span<const Run> runs, Address base, std::byte* scratch);
  /// Writes the new values. Unless `op` replaces, the old ones must have come.
  void update(std::span<const Run> runs, Address base, std::uint64_t bytes, Element element, Op op,
              const std::byte* operand, std::byte* scratch);

  /// True once all copies have finished. Reports a stall if they take long.
  bool idle();
  /// For how long copies have been under way.
  [[nodiscard]] Duration busy_for() const noexcept {
    return busy_since_ ? Clock::now() - *busy_since_ : Duration{};
  }
  /// The engine's lock must be free.
  void wait();

 private:
  class Side;

  void copy(Side to, Side from, std::uint64_t bytes);

  mr::Gpu& gpu_;
  const Duration warn_after_;
  std::unique_ptr<mr::CopyQueue> queue_;
  mr::GpuMemory pinned_;
  std::optional<Time> busy_since_;
  Duration next_warning_{};
};

}  // namespace transom::osc
