#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "mr/gpu/detector.h"
#include "osc/context/comm_context.h"
#include "osc/memory/parts.h"
#include "osc/memory/shared_memory.h"
#include "osc/origin/request.h"
#include "osc/origin/target.h"
#include "osc/origin/target_array.h"
#include "osc/routes/contiguous.h"
#include "osc/routes/routes.h"

namespace transom::osc {

/// The assertions that change anything here.
struct Asserts {
  bool no_check = false;
  bool no_succeed = false;
};

/// A rank's part of a window, as it is mapped here.
struct SharedPart {
  void* base = nullptr;
  std::uint64_t size = 0;
  std::int64_t disp_unit = 1;
};

/// One MPI window. Its methods are MPI's calls, and threads may use them as MPI_THREAD_MULTIPLE
/// allows. Misuse throws before anything has changed. In the buffer `at`, the address is the target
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

  [[nodiscard]] const CommContext& comm() const noexcept { return *comm_; }
  [[nodiscard]] void* base() const noexcept { return pointer_to(exposure_.base); }
  [[nodiscard]] std::string name() const { return context_.name(); }

  /// Spares the calls asking a GPU's driver about each buffer.
  void promise_system_buffers(bool promised) noexcept {
    system_buffers_only_.store(promised, std::memory_order_relaxed);
  }

  /// MPI's accumulate_ordering, as bits of fabric::Order. Only a provider's atomics can use the freedom.
  void order_accumulates(std::uint8_t orders) noexcept {
    context_.accumulate_orders.store(orders, std::memory_order_relaxed);
  }

  /// Without a rank, the first part that is not empty. A part that is not mapped here has no size.
  SharedPart shared_query(std::optional<int> rank);
  void attach(void* base, std::int64_t bytes);
  void detach(const void* base);

  // barrier.cc

  /// Collective. After it, no rank touches this one's memory, and the window may be destroyed. If it
  /// is the first to learn that a peer is lost, it throws that, and succeeds when it is called again.
  void close();

  // operations.cc

  void put(const Buffer& origin, int rank, const Buffer& at);
  void get(const Buffer& result, int rank, const Buffer& at);
  void accumulate(const Buffer& origin, int rank, const Buffer& at, Op op);
  void get_accumulate(const Buffer& origin, const Buffer& result, int rank, const Buffer& at, Op op);
  void compare_and_swap(const void* value, const void* expected, const Buffer& result, int rank,
                        const Buffer& at);
  /// The fast path for one small block, which is most operations. It does nothing, and gives false, unless
  /// the checks of the calls above pass. `kOpcode` says which of `origin` and `result` are used, and `items`
  /// is of a dense, predefined layout.
  template <Opcode kOpcode>
  [[gnu::always_inline]] bool try_fast(const void* origin, void* result, int rank, const Buffer& items,
                                       Op op);
  /// False if all buffers are known to be on the host.
  [[nodiscard]] bool may_have_gpu() const noexcept {
    return mr::GpuDetector::possible() && !system_buffers_only();
  }

  /// For the operation that this thread has just issued.
  Request request(int rank);

  // active.cc

  void fence(Asserts asserts);
  void post(std::span<const int> origins, Asserts asserts);
  void start(std::span<const int> targets, Asserts asserts);
  void complete();
  void wait();
  bool test();

  // passive.cc

  void lock(LockMode mode, int rank, Asserts asserts);
  void unlock(int rank);
  void lock_all(Asserts asserts);
  void unlock_all();
  /// True in a passive-target epoch.
  [[nodiscard]] bool locked() const noexcept { return epoch() == Epoch::lock_all || holds_a_lock(); }
  void flush(int rank, Completion completion) {
    const Target* flushed = known(rank);
    if (flushed == nullptr || flushed->dirty() || flushed->failed() ||
        (epoch() != Epoch::lock_all &&
         flushed->lock_state.load(std::memory_order_relaxed) != LockState::taken)) {
      return flush_slow(rank, completion);
    }
    complete_stores(completion);
    engine().poll_seldom();
  }
  void flush_all(Completion completion);
  void sync();

 private:
  /// The access epoch that covers the whole window. Single locks are counted apart.
  enum class Epoch : std::uint8_t {
    none,
    start,
    // From here on, every rank may be a target.
    fence_idle,  ///< A fence opens its epoch only at the first operation that is not refused.
    fence,
    lock_all,
  };

  [[nodiscard]] progress::Engine& engine() const noexcept { return context_.runtime.engine(); }
  [[nodiscard]] Epoch epoch() const noexcept { return epoch_.load(std::memory_order_relaxed); }
  void set_epoch(Epoch epoch) noexcept { epoch_.store(epoch, std::memory_order_relaxed); }

  /// Null if there is no such rank, or it has not been contacted.
  [[nodiscard]] Target* known(int rank) const noexcept {
    return static_cast<std::size_t>(rank) < targets_.size() ? targets_[rank].load(std::memory_order_acquire)
                                                            : nullptr;
  }

  /// True if an operation needs to wait for nothing.
  [[nodiscard]] bool open_to(const Target& target) const noexcept {
    return epoch() >= Epoch::fence_idle ||
           target.lock_state.load(std::memory_order_relaxed) != LockState::none ||
           (target.started.load(std::memory_order_relaxed) && target.posted.load(std::memory_order_acquire));
  }

  Target& target(int rank) {
    Target* found = known(rank);
    return found != nullptr ? *found : connect(rank);
  }

  /// The host runs a window's attribute callbacks after `close`, when the other ranks' memory may be gone.
  void require_open() const {
    if (closed_) [[unlikely]]
      fail(Errc::sync, "the window is being freed");
  }

  void require_resolved(Target& target) {
    if (!target.resolved.load(std::memory_order_acquire)) [[unlikely]]
      ask_for_part(target);
  }

  /// A local peer's lock is taken in its memory, and must be given back the same way.
  void prepare_lock(Target& target) {
    if (!target.own() && target.peer->local_peer != nullptr) require_resolved(target);
  }

  void complete_stores(Completion completion) const noexcept {
    complete_mapped(completion, addressed_.load(std::memory_order_relaxed));
  }

  /// Between epochs, with the engine's lock free: see Target::recover.
  void recover_targets() {
    if (context_.any_blameless.load(std::memory_order_relaxed)) [[unlikely]]
      recover_all();
  }

  void require_alive(Target& target) {
    if (target.failed()) [[unlikely]]
      fail_target(target);
  }

  [[nodiscard]] bool system_buffers_only() const noexcept {
    return system_buffers_only_.load(std::memory_order_relaxed);
  }

  // window.cc
  Part expose(const WindowSpec& spec);
  std::uint64_t allocate(const WindowSpec& spec);
  std::optional<MemoryLocation> admit(Bounds bounds, bool in_system_memory);
  void register_memory(const std::optional<MemoryLocation>& on_gpu);
  void withdraw() noexcept;
  SharedPart shared_part(int rank);
  /// Throws if an access epoch is open, other than a fence that nothing has used.
  void require_no_access();
  /// Waits for all dirty targets, and gives the first error.
  std::unique_ptr<Error> complete_all(Lock& lock, Completion completion);

  // contact.cc
  Target& connect(int rank);
  Target& reach(Lock& lock, int rank);
  void ask_for_part(Target& target);
  void resolve(Target& target);
  void map_local_peer(Target& target, mr::LocalPeer& local_peer);
  void accept_key(Target& target);
  void recover_all();
  [[noreturn]] void fail_target(Target& target);
  [[noreturn]] void fail_rank(int rank) const;

  // operations.cc
  Target& enter(int rank);
  void enter_slow(Target& target);
  Buffer locate(const Target& target, const Buffer& at);
  void check_outside(const Target& target, Address displacement, const Buffer& buffer,
                     std::optional<Bounds> bounds);
  void check_attached(const Buffer& buffer);
  void dispatch(Target& target, const Operation& operation);

  // barrier.cc
  void enter_barrier() noexcept;
  /// Gives its failure.
  std::unique_ptr<Error> barrier(Lock& lock, WaitReason reason);
  void await_round(Lock& lock, WaitReason reason, std::size_t round);
  void spread_failure();
  void find_partners();
  void await_survivors(Lock& lock);

  // active.cc
  void announce(Target& target, LocalSlot::Call call, Opcode opcode, std::uint8_t detail = 0);
  bool take_announcement(int rank, std::optional<std::size_t> slot, LocalSlot::Call call);
  std::unique_ptr<Error> fence_pair(Lock& lock, Target& other);
  void await_post(Lock& lock, Target& target);
  [[nodiscard]] std::vector<int> missing_origins() const;
  bool exposure_complete();
  void end_exposure_if_hopeless(Lock& lock);

  // passive.cc
  [[nodiscard]] bool holds_a_lock() const noexcept;
  void flush_slow(int rank, Completion completion);
  void settle_lazy_locks();
  [[gnu::noinline]] void await_lazy_lock();
  void forget_lazy_lock(const Target& target);
  void acquire(Target& target);
  [[gnu::noinline]] void acquire_from_engine(Target& target);
  [[gnu::noinline]] void acquire_lazily(Target& target);
  [[gnu::noinline]] void await_turn(Target& target, TicketLock::Ticket ticket);
  [[gnu::noinline]] void unlock_after_completion(Target& locked);
  void end_epoch(Target& locked);
  void release(Target& target);
  [[gnu::noinline]] void tell_of_release(Target& target);
  void release_all();
  void abandon_ticket(Target& target, TicketLock::Ticket ticket);
  int try_all_from(int first);

  const std::shared_ptr<const CommContext> comm_;
  WindowContext context_;
  const Flavor flavor_;
  const ProviderAtomics* provider_atomics_ = nullptr;

  std::atomic<bool> system_buffers_only_;
  std::atomic<bool> addressed_{flavor_ == Flavor::shared};  ///< The program may store to other ranks' memory.

  mr::Block memory_;  ///< As Part::memory.
  mr::GpuMemory gpu_memory_;
  std::unique_ptr<SharedMemory> shared_;
  mr::Block shared_state_;
  Exposure exposure_;

  TargetArray targets_;
  mutable std::mutex connect_mutex_;  ///< Guards the next two.
  Parts parts_;
  std::vector<std::shared_ptr<Target>> connected_;

  std::atomic<Epoch> epoch_{Epoch::none};
  /// By MPI_Win_lock, since no lock was last known to be held. A count would cost two atomic operations.
  std::atomic<const Target*> last_locked_{nullptr};
  bool lock_all_checked_ = false;
  std::vector<Target*> partners_;  ///< Whom each round of the barrier signals.
  std::unique_ptr<Error> broken_;  ///< Why no barrier of this window can succeed any more.
  bool closed_ = false;
  std::vector<Target*> started_;
  std::atomic<bool> exposed_{false};
  std::vector<int> origins_;  ///< Of the exposure epoch.
  bool origin_lost_ = false;
  Time last_tested_;
};

template <Opcode kOpcode>
inline bool Window::try_fast(const void* origin, void* result, int rank, const Buffer& items, Op op) {
  Target* there = known(rank);
  std::uint64_t bytes = 0;
  std::uint64_t offset = 0;
  if (there == nullptr || there->failed() || !open_to(*there) ||
      __builtin_mul_overflow(items.count, items.layout->size, &bytes) ||
      bytes - 1 >= (accumulates(kOpcode) ? there->fast_accumulate_bytes : there->fast_bytes)
                       .load(std::memory_order_acquire) ||
      __builtin_mul_overflow(static_cast<std::uint64_t>(items.address), there->disp_unit, &offset) ||
      !within(offset, bytes, there->size)) {
    return false;
  }
  const Basic basic = items.layout->basic;
  if (op == Op::no_op) origin = nullptr;
  if ((kOpcode != Opcode::get && origin == nullptr && !(reads(kOpcode) && op == Op::no_op)) ||
      (reads(kOpcode) && result == nullptr) || (accumulates(kOpcode) && !allows(basic.family, op))) {
    return false;
  }
  if (may_have_gpu() && !mr::GpuDetector::in_system_memory(origin, result)) [[unlikely]]
    return false;

  if (epoch() == Epoch::fence_idle) set_epoch(Epoch::fence);
  const ContiguousOp operation{
      offset,        bytes, static_cast<const std::byte*>(origin), static_cast<std::byte*>(result),
      basic.element, op};
  there->mapped ? issue_mapped_fast<kOpcode>(*there, operation)
                : issue_frame_fast<kOpcode>(*there, operation);
  return true;
}

}  // namespace transom::osc
