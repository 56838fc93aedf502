#include "osc/gpu/staging_buffer.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.h"
#include "datatype/kernels.h"
#include "mr/gpu/detector.h"
#include "os/engine_lock.h"
#include "telemetry/counters.h"

namespace transom::osc {
namespace {

/// A thread of the program's waits for the relay when so many copies have piled up there.
constexpr std::size_t kMaxBacklog = 16384;

/// The pool's mutex is never held across a call to the driver.
struct Pool {
  struct OfGpu {
    std::unique_ptr<StagingBuffer> engine;
    std::vector<std::unique_ptr<StagingBuffer>> idle;
  };

  std::mutex mutex;
  std::map<mr::Gpu*, OfGpu> gpus;
};

Pool& pool() {
  static auto& only = *new Pool;
  return only;
}

}  // namespace

/// One side of a copy. A driver takes only rows that lie within one allocation, but a layout joins
/// blocks wherever they are.
class StagingBuffer::Side {
 public:
  explicit Side(Cursor& walked, bool staged = false) noexcept : cursor(walked), staged_(staged) {}

  /// Finds where the next byte is, and returns how many follow it there without a gap.
  std::uint64_t locate() {
    const Address at = cursor.address();
    if (staged_) return cursor.contiguous();
    if (!extent_ || at < extent_->begin || at >= extent_->end) extent_ = extent_at(at);
    if (extent_) return std::min<std::uint64_t>(cursor.contiguous(), extent_->end - at);
    const auto last = extent_at(at + static_cast<Address>(cursor.contiguous()) - 1);
    return last ? last->begin - at : cursor.contiguous();
  }

  [[nodiscard]] bool on_gpu() const noexcept { return extent_ && !extent_->in_system_memory; }
  /// Null for system memory.
  [[nodiscard]] mr::Gpu* gpu() const { return on_gpu() ? &mr::GpuDetector::gpu_of(*extent_) : nullptr; }
  /// Ordinary memory is out of every queue's reach: one driver refuses it, and the others may wait.
  [[nodiscard]] bool reached_from(mr::Gpu& gpu) const noexcept {
    if (staged_) return true;
    return extent_ && extent_->vendor == gpu.device().vendor &&
           (extent_->owner == nullptr || extent_->owner == &gpu);
  }

  /// The rows of that width which one copy can take from here.
  [[nodiscard]] Run rows(std::uint64_t width) const {
    Run run = cursor.rows(width);
    if (run.stride < static_cast<std::int64_t>(width)) run.count = 1;
    if (run.count == 1 || staged_) return run;
    if (extent_) {
      run.count = std::min<std::uint64_t>(run.count, (extent_->end - run.offset - width) / run.stride + 1);
    } else if (extent_at(run.block(run.count - 1) + static_cast<Address>(width) - 1)) {
      run.count = 1;
    }
    return run;
  }

  Cursor& cursor;

 private:
  static std::optional<mr::Extent> extent_at(Address address) { return mr::GpuDetector::extent_at(address); }

  bool staged_;
  std::optional<mr::Extent> extent_;
};

StagingBuffer::StagingBuffer(mr::Gpu& gpu, const GpuLimits& limits)
    : gpu_(gpu),
      limits_(limits),
      queue_(WatchedGpu(gpu, limits).open_queue()),
      pinned_(WatchedGpu(gpu, limits).allocate(mr::MemoryKind::pinned, kPinnedBytes + Relay::kBounceBytes)),
      relay_([this](mr::Gpu& met) { return stop_at(met); }) {}

StagingBuffer::Loan StagingBuffer::borrow(mr::Gpu& gpu, const GpuLimits& limits) {
  TRANSOM_ASSERT(engine_unlocked());
  std::unique_lock lock(pool().mutex);
  std::vector<std::unique_ptr<StagingBuffer>>& idle = pool().gpus[&gpu].idle;
  if (idle.empty()) {
    lock.unlock();
    return Loan(new StagingBuffer(gpu, limits));
  }
  Loan loan(idle.back().release());
  idle.pop_back();
  lock.unlock();
  loan->require_free();
  return loan;
}

void StagingBuffer::GiveBack::operator()(StagingBuffer* staging) const noexcept {
  // After an error, copies may still be under way on the caller's buffers.
  std::ignore = capture_error([&] { staging->wait(); });
  const std::lock_guard lock(pool().mutex);
  pool().gpus[&staging->gpu_].idle.emplace_back(staging);
}

void StagingBuffer::prepare_engine(mr::Gpu& gpu, const GpuLimits& limits) {
  TRANSOM_ASSERT(engine_unlocked());
  std::unique_lock lock(pool().mutex);
  std::unique_ptr<StagingBuffer>& engine = pool().gpus[&gpu].engine;
  if (engine) return;
  lock.unlock();
  Loan loan = borrow(gpu, limits);
  lock.lock();
  if (!engine) {
    engine.reset(loan.release());
    engine->of_engine_ = true;
  }
  lock.unlock();
}

StagingBuffer& StagingBuffer::of_engine(mr::Gpu& gpu) {
  TRANSOM_ASSERT(engine_locked());
  const std::lock_guard lock(pool().mutex);
  StagingBuffer* engine = pool().gpus[&gpu].engine.get();
  if (engine == nullptr)
    fail(Errc::gpu, "memory has moved to another GPU while an operation or a window uses it");
  return *engine;
}

/// The engine uses one of its staging buffers at a time, so the others are free.
Relay::Stop StagingBuffer::stop_at(mr::Gpu& gpu) {
  StagingBuffer* there = this;
  if (&gpu != &gpu_ && of_engine_) {
    there = &of_engine(gpu);
  } else if (&gpu != &gpu_) {
    const auto known = std::ranges::find(helpers_, &gpu, [](const Loan& helper) { return &helper->gpu_; });
    there = (known != helpers_.end() ? *known : helpers_.emplace_back(borrow(gpu, limits_))).get();
  }
  if (there != this) there->require_free();
  return {there->queue_.get(), there->pinned() + kPinnedBytes};
}

void StagingBuffer::enqueue(const mr::Rows& rows, const Side& to, const Side& from) {
  counters.add(Counter::gpu_copies);
  if (relay_.done() && to.reached_from(gpu_) && from.reached_from(gpu_)) {
    queued_ = true;
    return queue_->copy(rows);
  }
  relay_.add(rows, to.gpu(), from.gpu());
  if (relay_.backlog() >= kMaxBacklog && !of_engine_) wait();
}

void StagingBuffer::copy(Side to, Side from, std::uint64_t bytes) {
  while (bytes != 0) {
    const std::uint64_t width = std::min({bytes, to.locate(), from.locate()});
    std::uint64_t height = 1;
    if (to.on_gpu() || from.on_gpu()) {
      const Run into = to.rows(width);
      const Run out_of = from.rows(width);
      height = std::min({bytes / width, into.count, out_of.count});
      enqueue({into.offset, static_cast<std::uint64_t>(into.stride), out_of.offset,
               static_cast<std::uint64_t>(out_of.stride), width, height},
              to, from);
    } else {
      copy_bytes(pointer_to(to.cursor.address()), pointer_to(from.cursor.address()), width);
    }
    to.cursor.skip(width * height);
    from.cursor.skip(width * height);
    bytes -= width * height;
  }
}

void StagingBuffer::copy(Cursor& to, Cursor& from, std::uint64_t bytes) { copy(Side(to), Side(from), bytes); }

void StagingBuffer::download(std::byte* to, Cursor& from, std::uint64_t bytes) {
  Cursor packed(Run{address_of(to), bytes, 0, 1}, 0);
  copy(Side(packed, /*staged=*/true), Side(from), bytes);
}

void StagingBuffer::upload(Cursor& to, const std::byte* from, std::uint64_t bytes) {
  Cursor packed(Run{address_of(from), bytes, 0, 1}, 0);
  copy(Side(to), Side(packed, /*staged=*/true), bytes);
}

void StagingBuffer::fetch(std::span<const Run> runs, Address base, std::byte* scratch) {
  for (const Run& run : runs) {
    Cursor memory(run, base);
    download(std::exchange(scratch, scratch + run.bytes()), memory, run.bytes());
  }
}

/// The CPU combines: a kernel of ours could wait for good behind one of the program's.
void StagingBuffer::update(std::span<const Run> runs, Address base, std::uint64_t bytes, Element element,
                           Op op, const std::byte* operand, std::byte* scratch) {
  std::byte* updated = scratch + bytes;
  std::memcpy(updated, op == Op::replace ? operand : scratch, bytes);
  if (op != Op::replace) kernels_for(element)[op](updated, operand, bytes);
  for (const Run& run : runs) {
    Cursor memory(run, base);
    upload(memory, std::exchange(updated, updated + run.bytes()), run.bytes());
  }
}

void StagingBuffer::require_free() {
  if (wait_) idle();
}

bool StagingBuffer::advance() {
  if (queued_ && !queue_->idle()) return false;
  queued_ = false;
  const std::uint64_t steps = relay_.steps();
  if (relay_.advance()) return true;
  if (relay_.steps() != steps) begin_wait();  // Only a wait for one step is a stall.
  return false;
}

bool StagingBuffer::idle() {
  if (!queued_ && relay_.done()) return true;
  if (!wait_) begin_wait();
  bool done = true;  // A failure ends the copies too.
  auto failure = capture_error([&] { done = advance(); });
  if (!done) failure = capture_error([&] { wait_->review(); });
  if (failure) relay_.cancel();
  if (done) {
    queued_ = false;
    wait_.reset();
    helpers_.clear();
  }
  if (failure) throw Error(*failure);
  return done;
}

void StagingBuffer::wait() {
  TRANSOM_ASSERT(engine_unlocked());
  while (!idle() && wait_) wait_->pause();
}

}  // namespace transom::osc
