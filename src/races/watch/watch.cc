#include "races/watch/watch.h"

#include <pthread.h>

#include <utility>

#include "os/pages.h"
#include "races/traps/page_key.h"
#include "races/traps/signals.h"
#include "races/traps/thread_state.h"
#include "races/traps/touch_log.h"
#include "races/traps/traps.h"

namespace transom::races {
namespace {

/// All traps together may take the first credit, and this share of the time since the start.
constexpr int kShareOfTime = 20;

/// A place starts with this many traps, and earns one more in so many calls.
constexpr std::int64_t kFirstTraps = 16384;
constexpr std::int64_t kCallsPerTrap = 4;
/// Fewer would end before the program's own code has begun.
constexpr std::int64_t kMinTraps = 512;

/// On a busy machine, the clock on the wall would charge the watch for other processes' turns.
Duration thread_time() noexcept {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

Bounds pages_of(const Bounds& range) noexcept {
  const auto page = static_cast<Address>(page_bytes());
  return {range.begin & -page, (range.end + page - 1) & -page};
}

}  // namespace

Watch::Watch(bool instrumented) : instrumented_(instrumented) {
  if (instrumented) {
    means_ = "tsan";
    return;
  }
  trap_time_ = traps::start(obstacle_);
  if (!trap_time_) return;
  prepare_thread();
  means_ = this_thread.dispatches ? "keys" : "steps";
  if (!this_thread.dispatches) obstacle_ = "protection keys or syscall user dispatch are missing";
}

void Watch::add(const Bounds& range) {
  const Bounds pages = pages_of(range);
  if (pages_[{pages.begin, pages.end}].users++ != 0) return;
  untried_.emplace(pages.begin, pages.end);
  touch_log.count_pages(pages, 1);
}

void Watch::remove(const Bounds& range) {
  const Bounds pages = pages_of(range);
  const auto entry = pages_.find({pages.begin, pages.end});
  if (--entry->second.users != 0) return;
  touch_log.count_pages(pages, -1);
  untried_.erase(entry->first);
  if (const auto& keyed = entry->second.keyed) {
    const Duration before = thread_time();
    keyed_.erase(*keyed);
    std::set<Key> staying{{pages.end, pages.end}};
    keyed_.any_of(pages, [&](const Bounds& other) { return staying.emplace(other.begin, other.end), false; });
    Address from = pages.begin;
    for (const auto& [begin, end] : staying) {
      if (from < begin) page_key::remove({from, begin});
      from = std::max(from, end);
    }
    spent_ += thread_time() - before;
  }
  pages_.erase(entry);
}

/// The kernel writes signal frames and thread-local words with the thread's own rights.
void Watch::prepare_thread() {
  this_thread.prepared = true;
  const auto note = [&](const void* base, std::size_t bytes) {
    stacks_.emplace(address_of(base), address_of(base) + static_cast<Address>(bytes));
  };
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) return;
  void* stack = nullptr;
  std::size_t bytes = 0;
  ::pthread_attr_getstack(&attributes, &stack, &bytes);
  ::pthread_attr_destroy(&attributes);
  // With no limit, the main thread's stack is said to reach down to the heap. Its mapping is known by name.
  if (::gettid() != ::getpid()) note(stack, bytes);
  const Bounds own{address_of(stack), address_of(stack) + static_cast<Address>(bytes)};
  // Another thread may have put a window or a buffer there.
  if (::gettid() != ::getpid() && keyed_.any_of(own, [](const Bounds& /*pages*/) { return true; })) return;
  note(&this_thread, sizeof this_thread);
  note(reinterpret_cast<void*>(::pthread_self()), page_bytes());
  traps::prepare_thread();
}

bool Watch::may_have_key(const Bounds& pages) const noexcept {
  // The thread may be running on a stack of the program's own making.
  constexpr Address kNear = 256 * kKiB;
  const Address frame = address_of(__builtin_frame_address(0));
  stack_t alternate{};
  ::sigaltstack(nullptr, &alternate);
  constexpr std::size_t kHandlerBytes = 16 * kKiB;  // What a fault may need there.
  if (alternate.ss_size != 0 && alternate.ss_size < kHandlerBytes) return false;
  const Address for_signals = address_of(alternate.ss_sp);
  return !intersect(pages, {frame - kNear, frame + kNear}) &&
         !intersect(pages, {for_signals, for_signals + static_cast<Address>(alternate.ss_size)}) &&
         std::ranges::none_of(stacks_, [&](const Key& stack) {
           return intersect(pages, {stack.first, stack.second});
         });
}

void Watch::assign_keys(Account& account) {
  constexpr int kMaxAtOnce = 8;
  const Duration before = thread_time();
  for (int tried = 0; tried < kMaxAtOnce && !untried_.empty(); ++tried) {
    const Key key = untried_.extract(untried_.begin()).value();
    const Bounds pages{key.first, key.second};
    const auto covers = [&](const Bounds& other) {
      return other.begin <= pages.begin && pages.end <= other.end;
    };
    if (keyed_.any_of(pages, covers) || (may_have_key(pages) && page_key::assign(pages)))
      pages_.at(key).keyed = keyed_.insert(pages, pages);
  }
  const Duration taken = thread_time() - before;
  spent_ += taken;
  account.traps += 2 * taken / trap_time_.value_or(taken);  // Taking the key away costs the same.
}

std::int64_t Watch::allowance(Account& account) const noexcept {
  const std::int64_t of_place =
      std::min(kFirstTraps, kFirstTraps + ++account.calls / kCallsPerTrap - account.traps);
  if (!trap_time_ || of_place < kMinTraps) return 0;
  const Duration credit = first_credit_ + (Clock::now() - started_) / kShareOfTime - spent_;
  // Each stretch leaves most of the credit to later ones, and the last of it goes to places that are new.
  const std::int64_t left = credit / *trap_time_;
  const bool is_new = account.traps < kMinTraps;
  return std::min(of_place,
                  is_new && left >= kMinTraps ? std::max(kMinTraps, left / 4) : left / 4 - 4 * kMinTraps);
}

bool Watch::plan(std::uint64_t place) {
  if (instrumented_ || pages_.empty()) return false;
  ThreadState& thread = this_thread;
  thread.account = place % accounts_.size();
  Account& account = accounts_[thread.account];
  const auto granted = static_cast<std::int32_t>(allowance(account));
  if (granted < kMinTraps || signals::any_blocked()) {
    touch_log.note_unseen();
    return false;
  }
  if (!thread.prepared) prepare_thread();
  if (thread.dispatches && !untried_.empty()) assign_keys(account);
  thread.keyed = thread.dispatches && keyed_.size() != 0;
  thread.tracing = !thread.dispatches || keyed_.size() != pages_.size();
  thread.granted = granted;
  thread.traps = granted;
  thread.steps = thread.keyed ? granted / 2 : granted;
  return true;
}

void Watch::charge() noexcept {
  ThreadState& thread = this_thread;
  if (thread.granted == 0 || !trap_time_) return;
  const std::int64_t taken = std::exchange(thread.granted, 0) - thread.traps;
  accounts_[thread.account].traps += taken;
  spent_ += taken * *trap_time_ * (thread.tracing ? 1 : 2);  // A fault is followed by a step.
}

}  // namespace transom::races
