#include "host/ending.h"

#include <mpi.h>

#include <thread>
#include <vector>

#include "host/process.h"
#include "host/support/errors.h"
#include "telemetry/statistics.h"

namespace transom::host {
namespace {

/// Returns false if the gather times out. A rank without TRANSOM_STATS never takes part, unless it has learnt
/// from a window that others have the setting.
bool await_gather(MPI_Request request, const Settings& settings) {
  const Time start = Clock::now();
  bool warned = false;
  for (int done = 0; PMPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (whole_world_served()) continue;
    const Duration waited = Clock::now() - start;
    if (waited > settings.peer_timeout.value_or(Duration::max())) return false;
    if (waited < settings.warn_after || std::exchange(warned, true)) continue;
    Fields fields =
        Fields().add("status", "not_entered").add("waited_s", in_seconds(waited)).add("call", "MPI_Finalize");
    log(LogLevel::warn, "stall",
        fields.add("hint", "the summary waits for all ranks; does TRANSOM_STATS reach them all?"));
  }
  return true;
}

void summarize(const Settings& settings) {
  if (!settings.stats && !statistics().enabled()) return;
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Never freed, since a gather cannot be cancelled.
  static const Digest mine = statistics().digest();
  static auto& all = *new std::vector<Digest>(rank == 0 ? ranks : 0);
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Igather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, 0, MPI_COMM_WORLD,
                     &request),
        "MPI_Igather");
  if (!await_gather(request, settings)) return log_own_summary();
  if (rank == 0) log_summary(all);
}

struct Ending {
  std::string (*source)(const Setting&);
  void (*last)();
} ending;

int on_finalize(MPI_Comm /*comm*/, int /*keyval*/, void* /*value*/, void* /*state*/) {
  Process::abandon_if_stuck();
  guarded("MPI_Finalize", nullptr, [] {
    Process* process = Process::current();
    if (process != nullptr) process->enter_finalize();
    summarize(process != nullptr ? process->runtime.settings() : read_settings(ending.source));
  });
  ending.last();
  return MPI_SUCCESS;
}

}  // namespace

/// MPI_Finalize deletes the attributes of MPI_COMM_SELF newest first, so this one's callback comes
/// after the program's own, which may still communicate.
int watch_for_finalize(std::string (*source)(const Setting&), void (*last)()) {
  ending = {source, last};
  int keyval = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval(copy_nothing, on_finalize, &keyval, nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, nullptr);
  return PMPI_Comm_free_keyval(&keyval);
}

}  // namespace transom::host
