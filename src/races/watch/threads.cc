#include "races/watch/threads.h"

#include <dlfcn.h>
#include <fnmatch.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "races/traps/thread_state.h"
#include "races/traps/touch_log.h"
#include "races/watch/instrumentation.h"
#include "races/watch/words.h"

namespace transom::races::threads {
namespace {

enum class Kind : std::uint8_t {
  region,   ///< Runs its first argument on a team.
  section,  ///< Hands out sections, and orders nothing.
  task,
  wait,   ///< Waits for other threads, and may run their tasks meanwhile.
  spawn,  ///< Any other call that may start code on another thread.
  lock,
  atomic,
};

constexpr auto kKinds = std::to_array<std::pair<const char*, Kind>>({
    {"GOMP_parallel?(_sections|_loop_!(*_start))", Kind::region},
    {"GOMP_sections?(2)_@(start|next)", Kind::section},
    {"GOMP_task", Kind::task},
    {"__tsan_atomic*", Kind::atomic},
    {"@(GOMP_@(critical|atomic|ordered|doacross)_*|omp_*_lock?(_)|pthread_@(mutex|spin|rwlock)_*lock|pthread_"
     "cond_*|"
     "pthread_once|sem_*|__tsan_@(acquire|release)|__cxa_guard_*|*condition_variable*|*__atomic_futex*)",
     Kind::lock},
    {"@(GOMP_@(barrier*|taskwait*|@(loop|sections|taskgroup)_end?(_cancel))|pthread_*join*)", Kind::wait},
    {"@(GOMP_!(single_start|*_nowait|loop_*_@(start|next))|pthread_@(create|barrier_wait)|thrd_*|mtx_*|cnd_*|"
     "_ZNSt6thread*)",
     Kind::spawn},
});

/// An atomic of 16 bytes returns two registers.
struct Result {
  Word low;
  Word high;
};

struct Original {
  Result operator()(const Words& arguments) const { return std::apply(function, arguments); }

  Result (*function)(TRANSOM_WORDS);
  Kind kind;
};

constexpr std::size_t kMaxOriginals = 128;
constinit std::array<Original, kMaxOriginals> originals{};
constinit WithTimeline* with = nullptr;
int (*thread_number)() = nullptr;
int (*team_size)() = nullptr;

/// What has been released at locks and atomics, and at waits. Needs the checker's lock.
VectorClock& released_at(Kind kind, const Timeline& timeline) {
  static auto& clocks = *new std::vector<VectorClock>(2, VectorClock(timeline.width()));
  return clocks[kind == Kind::wait ? 1 : 0];
}

struct ParallelRegion {
  void (*body)(void*);
  void* data;
  VectorClock at_start{};
  std::atomic<int> arrivals{0};  ///< At sections constructs, by all threads.
};

struct Membership {
  ParallelRegion* team;
  int constructs;
  bool has_section;
};
constinit thread_local Membership membership{};

void run_member(void* data) {
  ParallelRegion& team = *static_cast<ParallelRegion*>(data);
  const int strand = 1 + thread_number() % (kStrands - 1);
  const int outer_strand = std::exchange(this_thread.strand, strand);
  const Membership outer = std::exchange(membership, {&team, 0, false});
  with([&](Timeline& timeline) {
    timeline.attach_thread();
    timeline.acquire(team.at_start);
  });
  team.body(team.data);
  with([&](Timeline& timeline) {
    timeline.detach_thread();
    join(released_at(Kind::wait, timeline), timeline.release());
  });
  membership = outer;
  this_thread.strand = outer_strand;
}

/// Which thread gets a section is a matter of timing. One that has had its turn waits a moment for the
/// others, so that sections which may run at once do run on different threads.
Result next_section(const Original& original, const Words& arguments) {
  constexpr auto kPatience = std::chrono::milliseconds(200);
  if (membership.team == nullptr) return original(arguments);
  const Time until = Clock::now() + kPatience;
  while (membership.has_section && membership.team->arrivals < membership.constructs * team_size() &&
         Clock::now() < until)
    std::this_thread::yield();
  const Result result = original(arguments);
  if (!membership.has_section) ++membership.constructs, ++membership.team->arrivals;
  membership.has_section = static_cast<unsigned>(result.low) != 0;
  return result;
}

Result through_strand_zero(const Original& original, Words arguments) {
  constexpr std::size_t kIfClause = 5;
  ThreadState& thread = this_thread;
  const int strand = thread.strand;
  ParallelRegion team{reinterpret_cast<void (*)(void*)>(arguments[0]), reinterpret_cast<void*>(arguments[1])};
  const bool forks = original.kind == Kind::region;
  if (forks) arguments[0] = reinterpret_cast<Word>(run_member), arguments[1] = reinterpret_cast<Word>(&team);
  with([&](Timeline& timeline) {
    if (forks) team.at_start = timeline.release();
    join(released_at(Kind::wait, timeline), timeline.release());
    Timeline::select(0);
    if (original.kind != Kind::wait) timeline.follow(strand);
  });
  thread.strand = 0;
  thread.lender = strand;
  const bool had_accessed = std::exchange(thread.has_accessed, false);
  const Result result = original(arguments);
  thread.strand = strand;
  thread.lender = 0;
  // The creator of a deferred task does not wait for it.
  if (original.kind != Kind::task || thread.has_accessed ||
      static_cast<std::uint8_t>(arguments[kIfClause]) == 0) {
    with([](Timeline& timeline) {
      timeline.follow(0);
      timeline.acquire(released_at(Kind::wait, timeline));
    });
  }
  thread.has_accessed |= had_accessed;
  return result;
}

Result through_lock(const Original& original, const Words& arguments) {
  if (original.kind == Kind::atomic) touch_log.note_unseen();  // It may be a load that polls a window.
  with([](Timeline& timeline) { join(released_at(Kind::lock, timeline), timeline.release()); });
  const Result result = original(arguments);
  with([](Timeline& timeline) { timeline.acquire(released_at(Kind::lock, timeline)); });
  this_thread.has_accessed = true;
  return result;
}

Result through_lone_atomic(const Original& original, const Words& arguments) {
  const auto address = static_cast<Address>(arguments[0]);
  if (touch_log.may_matter({address, address + 1})) touch_log.note_unseen();
  return original(arguments);
}

[[gnu::noinline]] Result dispatch(const Original& original, const Words& arguments) {
  if (this_thread.inside) return original(arguments);
  if (with == nullptr) return through_lone_atomic(original, arguments);
  switch (original.kind) {
    case Kind::section: return next_section(original, arguments);
    case Kind::lock:
    case Kind::atomic: return through_lock(original, arguments);
    default: return through_strand_zero(original, arguments);
  }
}

template <std::size_t kIndex>
Result thunk(TRANSOM_WORDS) {
  return dispatch(originals[kIndex], {TRANSOM_THE_WORDS});
}

template <std::size_t... kIndex>
constexpr auto make_thunks(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{thunk<kIndex>...};
}

}  // namespace

void follow(WithTimeline* with_timeline) {
  static constexpr auto kThunks = make_thunks(std::make_index_sequence<kMaxOriginals>());
  with = with_timeline;
  thread_number = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "omp_get_thread_num"));
  team_size = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "omp_get_num_threads"));
  std::size_t count = 0;
  std::vector<std::pair<Import, std::size_t>> redirections;
  instrumentation::for_each_import([&](std::string_view name, const Import& import, void* function) {
    const auto* kind = std::ranges::find_if(
        kKinds, [&](auto& row) { return ::fnmatch(row.first, name.data(), FNM_EXTMATCH) == 0; });
    if (kind == kKinds.end() || (with == nullptr && kind->second != Kind::atomic)) return;
    const Original original{reinterpret_cast<decltype(Original::function)>(function), kind->second};
    std::size_t index = 0;
    while (index < count && originals[index].function != original.function) ++index;
    if (index < kMaxOriginals) originals[index] = original, count = std::max(count, index + 1);
    redirections.emplace_back(import, index);
  });
  // Only regions give threads strands of their own, so they come last, and only if all order is seen.
  bool complete = true;
  for (const bool regions : {false, true}) {
    for (const auto& [import, index] : redirections) {
      if (index == kMaxOriginals) complete = false;
      if (complete && (originals[index].kind == Kind::region) == regions)
        complete = import.redirect(reinterpret_cast<void*>(kThunks[index]));
    }
  }
}

}  // namespace transom::races::threads
