#pragma once

#include <memory>
#include <optional>
#include <span>

#include "datatype/cursor.h"
#include "osc/gpu/gpu_wait.h"
#include "osc/gpu/relay.h"

namespace transom::osc {

/// A queue of copies on one GPU, and the pinned memory through which data passes between it and the
/// CPU. Copies are under way until `wait`. One thread at a time.
///
/// A GPU has one staging buffer for the engine, so that no long copy of the program's holds the engine up,
/// and one for each of the program's threads that copy at once. They last as long as the process.
class StagingBuffer {
 public:
  /// Long enough to reach most of the bus's speed, and short enough to overlap with the network.
  static constexpr std::size_t kSliceBytes = 256 * kKiB;
  static constexpr std::size_t kPinnedBytes = 3 * kSliceBytes;

  struct GiveBack {
    void operator()(StagingBuffer* staging) const noexcept;
  };
  using Loan = std::unique_ptr<StagingBuffer, GiveBack>;

  StagingBuffer(mr::Gpu& gpu, const GpuLimits& limits);

  // These two may wait for a kernel, the first time, so the engine's lock must be free.
  static Loan borrow(mr::Gpu& gpu, const GpuLimits& limits);
  static void prepare_engine(mr::Gpu& gpu, const GpuLimits& limits);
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

  /// Comes before each new use. Throws while copies that have timed out may still touch the pinned memory.
  void require_free();
  /// True once all copies have finished. Reports a stall if they take long, and throws from the timeout on.
  bool idle();
  /// For how long the copies have been awaited.
  [[nodiscard]] Duration busy_for() const noexcept { return wait_ ? wait_->waited() : Duration{}; }
  /// The engine's lock must be free.
  void wait();

 private:
  class Side;

  void copy(Side to, Side from, std::uint64_t bytes);
  void enqueue(const mr::Rows& rows, const Side& to, const Side& from);
  void begin_wait() { wait_.emplace(gpu_, limits_, "a copy on the GPU"); }
  bool advance();
  Relay::Stop stop_at(mr::Gpu& gpu);

  mr::Gpu& gpu_;
  const GpuLimits limits_;
  std::unique_ptr<mr::CopyQueue> queue_;
  mr::GpuMemory pinned_;         ///< Ends with the bounce buffer of relays.
  Relay relay_;                  ///< Its copies follow those in the queue.
  std::vector<Loan> helpers_;    ///< On the other GPUs that the relay has met.
  std::optional<GpuWait> wait_;  ///< Set from the first look at copies until they end.
  bool queued_ = false;          ///< The queue has copies that are not the relay's.
  bool of_engine_ = false;
};

}  // namespace transom::osc
