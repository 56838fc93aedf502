// The checker's start and end, and the way into it and out of it.

#include "races/calls/call.h"

#include <sched.h>

#include "base/launcher.h"
#include "base/settings.h"
#include "races/traps/thread_state.h"
#include "races/traps/traps.h"
#include "races/watch/instrumentation.h"
#include "races/watch/threads.h"
#include "stack/locate.h"

namespace transom::races {
namespace {

/// Never destroyed, since other threads may be on their way in.
constinit std::atomic<Checker*> running{nullptr};
constinit thread_local StackId last_site{};

/// The calls that MPI and Transom make meanwhile are not the program's.
class Inside {
 public:
  Inside() noexcept : was_inside_(std::exchange(this_thread.inside, true)) {}
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { this_thread.inside = was_inside_; }

 private:
  bool was_inside_;
};

void with_timeline(const std::function<void(Timeline&)>& step) {
  const Inside inside;
  const std::lock_guard lock(checker_mutex);
  Checker* checker = running;
  if (checker == nullptr) {
    std::vector<Touch> unwanted;
    return touch_log.take(unwanted);
  }
  checker->enter_without_mpi();
  step(checker->timeline);
}

void warn(const std::string& hint) {
  configure_log(LogLevel::warn, transom_launcher_rank());
  if (transom_launcher_rank() == 0) log(LogLevel::warn, "setup", Fields().add("hint", hint));
}

/// Open MPI passes a variable only to the launcher's own host, unless it is told to. A rank without the
/// checker would take the checkers' collectives for the program's, so a message goes round first.
void meet_other_checkers(int rank, int ranks) {
  constexpr int kTag = 32767;
  constexpr auto kPatience = std::chrono::seconds(5);
  const int previous = (rank + ranks - 1) % ranks;
  HandleSlot sent = 0;
  call<"PMPI_Isend">(nullptr, 0, abi.MPI_BYTE, (rank + 1) % ranks, kTag, abi.MPI_COMM_WORLD, &sent);
  int found = 0;
  for (const Time until = Clock::now() + kPatience; found == 0 && Clock::now() < until; ::sched_yield())
    call<"PMPI_Iprobe">(previous, kTag, abi.MPI_COMM_WORLD, &found, abi.MPI_STATUS_IGNORE);
  if (found == 0) {
    log_always(LogLevel::warn, "setup",
               Fields()
                   .add("peer", previous)
                   .add("hint",
                        "still waiting for that rank's race checker; all ranks need TRANSOM_RACES, which "
                        "Open MPI passes on by mpirun -x"));
  }
  call<"PMPI_Recv">(nullptr, 0, abi.MPI_BYTE, previous, kTag, abi.MPI_COMM_WORLD, abi.MPI_STATUS_IGNORE);
  call<"PMPI_Wait">(&sent, abi.MPI_STATUS_IGNORE);
}

int copy_nothing(Word /*comm*/, int /*keyval*/, void* /*state*/, void* /*value*/, void* /*copy*/,
                 int* copied) {
  *copied = 0;
  return abi.MPI_SUCCESS;
}

/// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the checker's after the program's. It may
/// have been called by a signal handler that has interrupted the checker.
int stop_checker(Word /*comm*/, int /*keyval*/, void* /*value*/, void* /*state*/) {
  if (!this_thread.inside) {
    traps::disarm();
    const Inside inside;
    const std::lock_guard lock(checker_mutex);
    running.load()->enter();
    running.load()->finish();
  }
  running = nullptr;
  return abi.MPI_SUCCESS;
}

void start_checker() {
  if (next_symbol("transom_is_serving") == nullptr || call<"transom_is_serving">() == 0 || !abi.load())
    return warn("races are not looked for, since Transom does not serve this MPI");
  const RacesChoice choice = races_in_environment();
  if (choice == RacesChoice::off) return;
  Checker::Options options{0, 0, 1, 0, instrumentation::is_present(), choice == RacesChoice::abort};
  call<"PMPI_Comm_rank">(abi.MPI_COMM_WORLD, &options.rank);
  call<"PMPI_Comm_size">(abi.MPI_COMM_WORLD, &options.ranks);
  call<"PMPI_Query_thread">(&options.thread_level);
  configure_log(LogLevel::error, options.rank);
  meet_other_checkers(options.rank, options.ranks);
  const int strands = options.instrumented && instrumentation::uses_openmp() ? threads::kStrands : 1;
  call<"PMPI_Allreduce">(&strands, &options.strands, 1, abi.MPI_INT, abi.MPI_MAX, abi.MPI_COMM_WORLD);
  prepare_locator();
  running = new Checker(options);
  int keyval = 0;
  call<"PMPI_Comm_create_keyval">(copy_nothing, stop_checker, &keyval, nullptr);
  call<"PMPI_Comm_set_attr">(abi.MPI_COMM_SELF, keyval, nullptr);
  if (!options.instrumented) return;
  instrumentation::listen([] { with_timeline([](Timeline& /*timeline*/) {}); });
  threads::follow(strands > 1 ? with_timeline : nullptr);
}

}  // namespace

int Call::pass() const {
  if (entry_.next == nullptr) entry_.next = next_symbol(entry_.symbol);
  if (entry_.next != nullptr)
    return std::apply(reinterpret_cast<int (*)(TRANSOM_WORDS)>(entry_.next.load()), arguments_);
  // A program that looks for a function by dlsym finds this library's, whatever the host MPI has.
  log(LogLevel::error, "setup", Fields().add("hint", concat("the host MPI has no ", entry_.symbol)));
  return std::max(abi.MPI_ERR_UNSUPPORTED_OPERATION, 1);
}

StackId current_site() noexcept { return last_site = current_stack(); }

int intercept(Entry& entry, const Words& arguments, const void* caller) {
  const Call call(entry, arguments);
  Checker* checker = running;
  if (this_thread.inside || checker == nullptr) return call.pass();
  traps::disarm();
  this_thread.has_accessed = true;
  int code = 0;
  bool watches = false;
  {
    const Inside inside;
    const std::lock_guard lock(checker_mutex);
    checker->enter(std::string_view(call.name()) == "MPI_Win_sync");
    code = entry.handler(*checker, call);
    // A binding has one return address for all its callers, so the depth and the last operation count too.
    const std::array place{address_of(caller), address_of(&call), static_cast<Address>(last_site)};
    watches = checker->leave(hash(bytes_of(place)));
  }
  if (watches) traps::arm();
  return code;
}

int intercept_init(Entry& entry, const Words& arguments, const void* /*caller*/) {
  const Call call(entry, arguments);
  if (this_thread.inside) return call.pass();
  const Inside inside;
  withdraw_missing_functions();
  const int code = call.pass();
  if (code == 0) start_checker();
  return code;
}

int intercept_session_init(Entry& entry, const Words& arguments, const void* /*caller*/) {
  static constinit std::atomic_flag warned;
  if (running == nullptr && !warned.test_and_set())
    warn("races are looked for only between MPI_Init and MPI_Finalize");
  return Call(entry, arguments).pass();
}

/// The calls that the program's callbacks make meanwhile are checked, so the thread does not count as inside.
int intercept_finalize(Entry& entry, const Words& arguments, const void* /*caller*/) {
  traps::disarm();
  return Call(entry, arguments).pass();
}

}  // namespace transom::races
