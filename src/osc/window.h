#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "mr/gpu/detector.h"
#include "osc/origin/request.h"
#include "osc/routes/routes.h"
#include "osc/sync/fence.h"
#include "osc/sync/notifier.h"
#include "osc/sync/passive.h"
#include "osc/sync/pscw.h"

namespace transom::osc {

/// A rank's part of a window, as it is mapped here.
struct SharedPart {
  void* base = nullptr;
  std::uint64_t size = 0;
  std::int64_t disp_unit = 1;
};

/// One MPI window. It owns the parts below, checks the arguments of operations, and forwards all else.
///
/// Its methods are MPI's calls. Threads may use them as MPI_THREAD_MULTIPLE allows, with the engine's lock
/// free. Misuse throws before anything has changed. In a buffer called `at`, the address is the target
/// displacement.
class Window {
 public:
  // window.cc

  /// Collective. If it fails on one rank, it fails on all.
  Window(Runtime& runtime, std::shared_ptr<const CommContext> comm, const Communicator& communicator,
         const WindowSpec& spec);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// Collective. Afterwards no rank touches this one's memory, and the window may be destroyed. If this call
  /// is the first to learn that a peer is lost, it throws that, and succeeds when it is made again.
  void close();

  [[nodiscard]] const CommContext& comm() const noexcept { return *comm_; }
  [[nodiscard]] Runtime& runtime() const noexcept { return context_.runtime; }
  [[nodiscard]] void* base() const noexcept { return memory_.base(); }
  [[nodiscard]] std::string name() const { return context_.name(); }

  /// The program's promise spares each call a question to a GPU's driver.
  void promise_system_buffers(bool promised) noexcept {
    system_buffers_only_.store(promised, std::memory_order_relaxed);
  }
  /// False if all buffers are known to be in system memory.
  [[nodiscard, gnu::always_inline]] bool may_have_gpu() const noexcept {
    return mr::GpuDetector::possible() && !system_buffers_only();
  }

  /// MPI's accumulate_ordering, as bits of fabric::Order, and its accumulate_ops. Only a provider can use
  /// them.
  void hint_accumulates(std::uint8_t orders, bool same_op) noexcept {
    context_.accumulate_orders.store(orders, std::memory_order_relaxed);
    context_.same_op.store(same_op, std::memory_order_relaxed);
  }

  /// Without a rank, returns the first part that is not empty. A part that is not mapped here has no size.
  SharedPart shared_query(std::optional<int> rank);
  void attach(void* base, std::int64_t bytes) { memory_.attach(base, bytes, system_buffers_only()); }
  void detach(const void* base) { memory_.detach(base, targets_); }

  // operations.cc

  void put(const Buffer& origin, int rank, const Buffer& at);
  void get(const Buffer& result, int rank, const Buffer& at);
  void accumulate(const Buffer& origin, int rank, const Buffer& at, Op op);
  void get_accumulate(const Buffer& origin, const Buffer& result, int rank, const Buffer& at, Op op);
  void compare_and_swap(const void* value, const void* expected, const Buffer& result, int rank,
                        const Buffer& at);
  /// True if the operation that this thread has just issued is complete, and needs no Request.
  bool completed_at_once(int rank) {
    const Channel& channel = targets_.at(rank).channel;
    if (channel.dirty() || channel.replies.errors.any()) return false;
    std::atomic_thread_fence(std::memory_order_acquire);  // A get from mapped memory is complete.
    context_.poll_after_call_on(rank);  // A loop may wait on a word with MPI_Rget and MPI_Wait alone.
    return true;
  }
  /// For such an operation that is not.
  Request request(int rank);

  /// The fast path, for one small block of a dense, predefined layout, which is most operations. It does
  /// nothing, and returns false, unless the checks of the calls above would pass and the size is within the
  /// target's FastLimits. `kOpcode` says which of `origin` and `result` are used.
  template <Opcode kOpcode>
  [[gnu::always_inline]] bool try_fast(const void* origin, void* result, int rank, const Buffer& items,
                                       Op op);

  // Synchronisation

  void fence(Asserts asserts) { fence_.run(asserts); }

  void require_no_access() { epochs_.require_no_access(); }
  [[nodiscard]] Notifier& notifier() noexcept { return notifier_; }

  void post(std::span<const int> origins, Asserts asserts) { pscw_.post(origins, asserts); }
  void start(std::span<const int> targets, Asserts asserts) { pscw_.start(targets, asserts); }
  void complete() { pscw_.complete(); }
  void wait() { pscw_.wait(); }
  bool test() { return pscw_.test(); }

  void lock(LockMode mode, int rank, Asserts asserts) { passive_.lock(mode, rank, asserts); }
  void unlock(int rank) { passive_.unlock(rank); }
  void lock_all(Asserts asserts) { passive_.lock_all(asserts); }
  void unlock_all() { passive_.unlock_all(); }
  /// True in a passive-target epoch.
  [[nodiscard]] bool locked() const noexcept { return epochs_.passive(); }
  void flush(int rank, Completion completion) {
    const Target* target = targets_.known(rank);
    if (target == nullptr || target->channel.dirty() || target->failed() ||
        (epochs_.access() != Epoch::lock_all && target->sync.lock_state() != LockState::taken)) {
      return passive_.flush(rank, completion);
    }
    complete_mapped(completion, memory_.addresses_given());
    context_.poll_after_call_on(rank);
  }
  void flush_all(Completion completion) { passive_.flush_all(completion); }
  void sync() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (counters.hooked()) [[unlikely]]
      record_sync(context_, memory_.loadable());
    context_.engine().poll_for_write();
  }

 private:
  [[nodiscard]] bool system_buffers_only() const noexcept {
    return system_buffers_only_.load(std::memory_order_relaxed);
  }

  // window.cc
  void withdraw() noexcept;
  SharedPart shared_part(int rank);

  // operations.cc
  Target& enter(int rank);
  void await_epoch(Target& target);
  Buffer locate(const Target& target, const Buffer& at);
  void check_outside(const Target& target, Address displacement, const Buffer& buffer,
                     std::optional<Bounds> bounds);
  void dispatch(Target& target, Operation&& operation);

  const std::shared_ptr<const CommContext> comm_;
  WindowContext context_;
  std::atomic<bool> system_buffers_only_;
  WindowMemory memory_;
  TargetTable targets_{context_, memory_};
  EpochState epochs_{targets_};
  Barrier barrier_{context_, memory_.exposure(), targets_};
  Fence fence_{context_, targets_, epochs_, barrier_};
  Pscw pscw_{context_, memory_.exposure(), targets_, epochs_};
  PassiveSync passive_{context_, memory_, targets_, epochs_};
  Notifier notifier_{context_, memory_.exposure(), targets_, epochs_, barrier_};
};

// Without the [[unlikely]]s, GCC takes whatever follows so many tests for cold, and stops inlining there.
template <Opcode kOpcode>
inline bool Window::try_fast(const void* origin, void* result, int rank, const Buffer& items, Op op) {
  Target* target = targets_.known(rank);
  if (target == nullptr || target->failed() || !epochs_.open_to(target->sync)) [[unlikely]]
    return false;
  const TargetPaths& paths = target->paths;
  std::uint64_t bytes = 0;
  std::uint64_t offset = 0;
  if (__builtin_mul_overflow(items.count, items.layout->size, &bytes) ||
      bytes - 1 >= (accumulates(kOpcode) ? paths.fast_accumulate_bytes : paths.fast_bytes)
                       .load(std::memory_order_acquire) ||
      __builtin_mul_overflow(static_cast<std::uint64_t>(items.address), paths.disp_unit, &offset) ||
      !within(offset, bytes, paths.size)) [[unlikely]] {
    return false;
  }
  const Basic basic = items.layout->basic;
  if (op == Op::no_op) origin = nullptr;
  if ((kOpcode != Opcode::get && origin == nullptr && !(reads(kOpcode) && op == Op::no_op)) ||
      (reads(kOpcode) && result == nullptr) || (accumulates(kOpcode) && !allows(basic.family, op)))
      [[unlikely]] {
    return false;
  }
  if (may_have_gpu() && !mr::GpuDetector::in_system_memory(origin, result)) [[unlikely]]
    return false;

  epochs_.note_operation();
  const ContiguousOp operation{
      offset,        bytes, static_cast<const std::byte*>(origin), static_cast<std::byte*>(result),
      basic.element, op};
  if (paths.mapped) return issue_mapped_fast<kOpcode>(*target, operation), true;
  if (paths.by_nic) {
    const Offloading outcome = try_offload<kOpcode>(*target, operation, epochs_.active_target());
    if (outcome != Offloading::framed) return outcome == Offloading::posted;
  }
  return issue_frame_fast<kOpcode>(*target, operation), true;
}

}  // namespace transom::osc
