#include "osc/gpu/staging_buffer.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "datatype/kernels.h"
#include "mr/gpu/detector.h"
#include "os/engine_lock.h"
#include "telemetry/counters.h"

namespace transom::osc {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxLent = 4;

/// The pool's mutex is never held across a call to the driver.
struct Pool {
  struct OfGpu {
    std::unique_ptr<StagingBuffer> engine;
    std::vector<std::unique_ptr<StagingBuffer>> idle;
    std::size_t lent = 0;
  };

  std::mutex mutex;
  std::condition_variable returned;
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
  static std::optional<mr::Extent> extent_at(Address address) {
    return mr::GpuDetector::driver()->extent_at(address);
  }

  bool staged_;
  std::optional<mr::Extent> extent_;
};

StagingBuffer::StagingBuffer(mr::Gpu& gpu, const Settings& settings)
    : gpu_(gpu),
      warn_after_(settings.warn_after),
      queue_(gpu.open_queue()),
      pinned_(gpu.allocate(mr::MemoryKind::pinned, kPinnedBytes)) {}

StagingBuffer::Loan StagingBuffer::borrow(mr::Gpu& gpu, const Settings& settings) {
  TRANSOM_ASSERT(engine_unlocked());
  std::unique_lock lock(pool().mutex);
  Pool::OfGpu& buffers = pool().gpus[&gpu];
  pool().returned.wait(lock, [&] { return buffers.lent < kMaxLent; });
  ++buffers.lent;
  if (!buffers.idle.empty()) {
    Loan loan(buffers.idle.back().release());
    buffers.idle.pop_back();
    return loan;
  }
  lock.unlock();
  try {
    return Loan(new StagingBuffer(gpu, settings));
  } catch (...) {
    lock.lock();
    --buffers.lent;
    pool().returned.notify_all();
    throw;
  }
}

void StagingBuffer::GiveBack::operator()(StagingBuffer* staging) const noexcept {
  // After an error, copies may still be under way on the caller's buffers.
  std::ignore = capture_error([&] { staging->wait(); });
  const std::lock_guard lock(pool().mutex);
  Pool::OfGpu& buffers = pool().gpus[&staging->gpu_];
  buffers.idle.emplace_back(staging);
  --buffers.lent;
  pool().returned.notify_all();
}

void StagingBuffer::prepare_engine(mr::Gpu& gpu, const Settings& settings) {
  TRANSOM_ASSERT(engine_unlocked());
  std::unique_lock lock(pool().mutex);
  std::unique_ptr<StagingBuffer>& engine = pool().gpus[&gpu].engine;
  if (engine) return;
  lock.unlock();
  Loan loan = borrow(gpu, settings);
  lock.lock();
  if (!engine) {
    engine.reset(loan.release());
    --pool().gpus[&gpu].lent;
    pool().returned.notify_all();
  }
  lock.unlock();
}

StagingBuffer& StagingBuffer::of_engine(mr::Gpu& gpu) {
  TRANSOM_ASSERT(engine_locked());
  const std::lock_guard lock(pool().mutex);
  return *pool().gpus.at(&gpu).engine;
}

void StagingBuffer::copy(Side to, Side from, std::uint64_t bytes) {
  while (bytes != 0) {
    const std::uint64_t width = std::min({bytes, to.locate(), from.locate()});
    std::uint64_t height = 1;
    if (to.on_gpu() || from.on_gpu()) {
      const Run into = to.rows(width);
      const Run out_of = from.rows(width);
      height = std::min({bytes / width, into.count, out_of.count});
      if (!busy_since_) {
        busy_since_ = Clock::now();
        next_warning_ = warn_after_;
      }
      counters.add(Counter::gpu_copies);
      queue_->copy({into.offset, static_cast<std::uint64_t>(into.stride), out_of.offset,
                    static_cast<std::uint64_t>(out_of.stride), width, height});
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

bool StagingBuffer::idle() {
  // A failure ends the copies too.
  const std::optional<Time> since = std::exchange(busy_since_, std::nullopt);
  if (!since || queue_->idle()) return true;
  busy_since_ = since;
  if (const Duration waited = busy_for(); waited >= next_warning_) {
    next_warning_ = 2 * waited;
    Fields fields;
    fields.add("status", "gpu_busy").add("gpu", gpu_.device().ordinal).add("waited_s", in_seconds(waited));
    log(LogLevel::warn, "stall",
        fields.add("hint", "waiting for a copy on the GPU; a kernel may be in its way"));
  }
  return false;
}

void StagingBuffer::wait() {
  TRANSOM_ASSERT(engine_unlocked());
  while (!idle()) {
    if (const Duration waited = busy_for(); waited > 10ms) {
      std::this_thread::sleep_for(100us);
    } else if (waited > 100us) {
      std::this_thread::yield();
    }
  }
}

}  // namespace transom::osc
