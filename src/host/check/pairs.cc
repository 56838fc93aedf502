// The MPI program behind `transom-info --check`. The first rank of each node tries the last rank of each.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "base/launcher.h"
#include "base/text.h"
#include "host/support/draft_abi.h"

namespace transom::host::check {
namespace {

// A window has two counters, and then a slice for each node that is long enough for the direct route. The
// window is no shorter than a small job's would be, so that its registration meets the same limits.
constexpr MPI_Aint kCounter = 0;
constexpr MPI_Aint kKnocks = 1;
constexpr MPI_Aint kFirstSlice = 2;
constexpr int kSliceWords = 1 << 12;
constexpr MPI_Aint kMinWords = 2 << 20;

constexpr int kKnockCount = 8;
constexpr std::chrono::milliseconds kKnockGap{7};
constexpr std::chrono::seconds kLongestSleep{10};

struct Place {
  std::array<char, 64> host;
  bool first, last;  ///< Of the ranks of its node.
  int last_rank;
};

int rank = 0;
int ranks = 0;
std::vector<Place> places;
MPI_Win win = MPI_WIN_NULL;

void say(const std::string& line) {
  std::fputs((line + '\n').c_str(), stdout);
  std::fflush(stdout);
}

std::string name_of(int other) { return concat(places[other].host.data(), " (rank ", other, ')'); }

int report_own(const std::string& fault) { return say(concat("FAILED on ", name_of(rank), ": ", fault)), 1; }

[[noreturn]] void give_up(const char* why) {
  std::fprintf(stderr, "FAILED: %s\n", why);
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

/// Transom's counters of what a job survives, but is slowed by.
class Setbacks {
 public:
  Setbacks() {
    int level = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_pvar_session_create(&session_);
    for (Row& row : rows_) {
      int index = 0;
      int count = 0;
      if (MPI_T_pvar_get_index(row.counter, MPI_T_PVAR_CLASS_COUNTER, &index) != MPI_SUCCESS ||
          MPI_T_pvar_handle_alloc(session_, index, nullptr, &row.handle, &count) != MPI_SUCCESS) {
        give_up("Transom does not serve this MPI's windows");
      }
    }
  }

  /// Returns the number of faults, and ends the counting.
  int report() {
    int faults = 0;
    for (const Row& row : rows_) {
      unsigned long long value = 0;
      MPI_T_pvar_read(session_, row.handle, &value);
      if (value > row.tolerated) faults += report_own(row.fault);
    }
    MPI_T_pvar_session_free(&session_);
    MPI_T_finalize();
    return faults;
  }

 private:
  struct Row {
    const char* counter;
    unsigned long long tolerated;
    const char* fault;
    MPI_T_pvar_handle handle = nullptr;
  };

  std::array<Row, 3> rows_{
      {{"osc_transom_providers_passed_over", 0,
        "the best provider does not open on all ranks; see the warning"},
       {"osc_transom_registration_failures", 0, "the provider refuses a registration; see the warning"},
       {"osc_transom_late_wakeups", kKnockCount / 2, "traffic does not wake the progress thread"}}};
  MPI_T_pvar_session session_ = nullptr;
};

void find_places() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  int length = 0;
  MPI_Get_processor_name(host.data(), &length);
  MPI_Comm node = MPI_COMM_NULL;
  int near = 0;
  int size = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &near);
  MPI_Comm_size(node, &size);
  Place mine{{}, near == 0, near == size - 1, rank};
  std::copy_n(host.begin(), mine.host.size() - 1, mine.host.begin());
  MPI_Bcast(&mine.last_rank, 1, MPI_INT, size - 1, node);
  MPI_Comm_free(&node);
  places.resize(ranks);
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, places.data(), sizeof mine, MPI_BYTE, MPI_COMM_WORLD);
}

// The functions that return a string return the fault, which is empty if all goes well.

/// Flushes the operation that has returned `code`.
std::string complete(const char* step, int code, int target) {
  if (code == MPI_SUCCESS) code = MPI_Win_flush(target, win);
  if (code == MPI_SUCCESS) return {};
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return concat(step, ": ", std::string_view(text.data()).substr(0, 100));
}

std::string try_put_and_get(int target, MPI_Aint slice) {
  // Static, since an operation that has failed may still be under way.
  static std::array<long, kSliceWords> pattern;
  static std::array<long, kSliceWords> got;
  for (int i = 0; i < kSliceWords; ++i) pattern[i] = 0x0101010101L * i + 1;
  got.fill(0);
  std::string fault = complete(
      "put", MPI_Put(pattern.data(), kSliceWords, MPI_LONG, target, slice, kSliceWords, MPI_LONG, win),
      target);
  if (!fault.empty()) return fault;
  fault = complete(
      "get", MPI_Get(got.data(), kSliceWords, MPI_LONG, target, slice, kSliceWords, MPI_LONG, win), target);
  return fault.empty() && got != pattern ? "put and get: wrong data" : fault;
}

std::string try_atomics(int target) {
  const long one = 1;
  const long never = -1;
  long before = -1;
  long after = -1;
  std::string fault = complete(
      "fetch_and_op", MPI_Fetch_and_op(&one, &before, MPI_LONG, target, kCounter, MPI_SUM, win), target);
  if (!fault.empty()) return fault;
  fault = complete("compare_and_swap",
                   MPI_Compare_and_swap(&one, &never, &after, MPI_LONG, target, kCounter, win), target);
  return fault.empty() && (before < 0 || after <= before) ? "atomics: wrong data" : fault;
}

/// Returns the number of pairs that have failed.
int try_hosts(MPI_Aint slice) {
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  // All are asked first, so that their timeouts run side by side.
  std::vector<long> counts(ranks);
  for (int target = 0; target < ranks; ++target) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (places[target].last &&
        MPI_Rget_accumulate(nullptr, 0, MPI_LONG, &counts[target], 1, MPI_LONG, target, kCounter, 1, MPI_LONG,
                            MPI_NO_OP, win, &request) == MPI_SUCCESS) {
      MPI_Request_free(&request);
    }
  }
  int failures = 0;
  for (int step = 0; step < ranks; ++step) {
    const int target = (rank + step) % ranks;
    if (!places[target].last) continue;
    std::string fault = try_put_and_get(target, slice);
    if (fault.empty()) fault = try_atomics(target);
    if (fault.empty()) continue;
    say(concat("FAILED from ", name_of(rank), " to ", name_of(target), ": ", fault));
    ++failures;
  }
  MPI_Win_unlock_all(win);
  return failures;
}

/// The last rank of a node sleeps outside MPI, while the first rank of the node before it knocks: sends
/// accumulates.
std::string try_sleeper(int knocker, int sleeper, const volatile double& knocks) {
  const double one = 1;
  if (knocker == sleeper) return {};
  for (int i = 0; rank == knocker && i < kKnockCount; ++i) {
    std::this_thread::sleep_for(kKnockGap);
    std::string fault =
        complete("accumulate",
                 MPI_Accumulate(&one, 1, MPI_DOUBLE, sleeper, kKnocks, 1, MPI_DOUBLE, MPI_SUM, win), sleeper);
    if (!fault.empty()) return fault;
  }
  for (int naps = 0; rank == sleeper && knocks != kKnockCount; ++naps) {
    if (naps * kKnockGap > kLongestSleep) return "operations are not served while the rank is outside MPI";
    std::this_thread::sleep_for(kKnockGap);
  }
  return {};
}

/// Adjacent nodes take different turns, since none can knock while it sleeps. Returns the number of faults.
int try_sleepers(const std::vector<int>& firsts, const volatile double& knocks) {
  const int hosts = static_cast<int>(firsts.size());
  int faults = 0;
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  for (int turn = 0; turn < 3; ++turn) {
    for (int host = 0; host < hosts; ++host) {
      if (turn != (host == hosts - 1 ? 2 : host % 2)) continue;
      const std::string fault =
          try_sleeper(firsts[(host + hosts - 1) % hosts], places[firsts[host]].last_rank, knocks);
      if (!fault.empty()) faults += report_own(fault);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Win_unlock_all(win);
  return faults;
}

std::string provider_of_window() {
  std::array<char, 64> provider{};
  int found = 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, "transom_provider", provider.size() - 1, provider.data(), &found);
  MPI_Info_free(&info);
  if (found == 0) give_up("Transom does not serve this MPI's windows");
  return provider.data();
}

/// Returns true if all is well. `memory` must outlast MPI_Finalize.
bool try_all(std::vector<double>& memory) {
  find_places();
  Setbacks setbacks;
  std::vector<int> firsts;
  for (int other = 0; other < ranks; ++other) {
    if (places[other].first) firsts.push_back(other);
  }
  const auto slice_at = [&](auto first) { return kFirstSlice + (first - firsts.begin()) * kSliceWords; };
  memory.resize(std::max(kMinWords, places[rank].last ? slice_at(firsts.end()) : 0));
  MPI_Win_create(memory.data(), static_cast<MPI_Aint>(memory.size() * sizeof(double)), sizeof(double),
                 MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_name(win, "check");
  MPI_Win_set_errhandler(win, errors_return());
  const std::string provider = provider_of_window();

  int failed = places[rank].first ? try_hosts(slice_at(std::ranges::find(firsts, rank))) : 0;
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  int faults = failed == 0 ? try_sleepers(firsts, memory[kKnocks]) : 0;
  faults += setbacks.report();
  MPI_Allreduce(MPI_IN_PLACE, &faults, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const std::size_t pairs = firsts.size() * firsts.size();
  if (rank == 0) {
    say(concat(pairs - failed, " of ", pairs, " pairs of hosts work, over ", provider,
               faults != 0 ? ", but not as they should" : ""));
  }
  if (failed == 0) MPI_Win_free(&win);  // Otherwise that would wait out the timeouts again.
  return failed == 0 && faults == 0;
}

/// With a launcher that does not speak the MPI's protocol, each task starts as a job of its own.
std::string launch_fault(const char* library) {
  if (ranks != 1 || transom_launcher_tasks() <= 1) return {};
  const bool by_srun = std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr &&
                       std::getenv("MPI_LOCALNRANKS") == nullptr &&
                       std::getenv("SLURM_STEP_NUM_TASKS") != nullptr;
  return concat("FAILED: ", transom_launcher_tasks(), " tasks were started, but ", library,
                " makes each a job of its own; ",
                by_srun ? "srun's --mpi does not suit this MPI: try another of `srun --mpi=list`"
                        : "the launcher belongs to another MPI");
}

}  // namespace

/// Returns the exit status.
extern "C" [[gnu::visibility("default")]] int transom_check(const char* library) {
  ::setenv("TRANSOM_PEER_TIMEOUT", "10s", 0);
  if (transom_launcher_rank() == 0) say(concat("Checking with ", library));
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string fault = launch_fault(library);
  if (!fault.empty() && transom_launcher_rank() == 0) say(fault);
  std::vector<double> memory;
  const bool well = fault.empty() && try_all(memory);
  MPI_Finalize();
  return well ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace transom::host::check
