// The module's start and end.

#include <atomic>
#include <mutex>

#include "fabric/api/types.h"
#include "host/ending.h"
#include "host/list_runs.h"
#include "host/pmpi/finished.h"
#include "host/pmpi/handles.h"
#include "host/pmpi/module.h"
#include "host/support/draft_abi.h"
#include "host/support/world.h"
#include "os/environment.h"
#include "os/shared_library.h"
#include "telemetry/statistics.h"

namespace transom::host::pmpi {
namespace {

/// The world model counts as one, and so does each session.
std::atomic<int> users{0};
std::atomic<int> staying{0};  ///< The users that have not begun to end.
std::atomic<bool> world_open{false};
std::atomic<bool> world_has_been{false};
std::mutex self_mutex;
MPI_Comm self = MPI_COMM_NULL;

/// Also false for a predefined datatype that the host MPI lacks.
bool committed(MPI_Datatype type) {
  const std::lock_guard lock(self_mutex);
  return self == MPI_COMM_NULL || PMPI_Send(&type, 1, type, MPI_PROC_NULL, 0, self) == MPI_SUCCESS;
}

template <class Start>
int start(const Start& start_host) {
  const std::string last_library = mr::GpuDetector::last_library();
  // Transom needs an endpoint besides the host MPI's, which Intel MPI would forbid. PSM reads these when it
  // starts.
  const ScopedDefaults endpoints({{"PSM2_MULTI_EP", "1"}, {"PSM3_MULTI_EP", "1"}});
  const int code = family->run_start(start_host);
  mr::GpuDetector::claim_libraries_after(last_library);
  if (code != MPI_SUCCESS) return code;
  follows_draft_abi();
  ++users;
  ++staying;
  family->register_settings();
  check_settings(family->setting_value);
  return code;
}

template <class End>
int end(const End& end_host) {
  {
    // The private communicator may belong to the session that is ending.
    const std::lock_guard lock(self_mutex);
    if (self != MPI_COMM_NULL) PMPI_Comm_free(&self);
  }
  if (--staying == 0) {
    family->leave_progress_loop();
    Process::abandon_if_stuck();
  }
  // Transom outlasts the host MPI's finalization, which runs the program's callbacks and waits for the other
  // ranks.
  const int code = end_host();
  if (code != MPI_SUCCESS) {
    ++staying;
  } else if (--users == 0 && Process::current() != nullptr) {
    handles.clear();
    Process::stop();
  }
  return code;
}

int open_world(int code) {
  if (code != MPI_SUCCESS) return code;
  world_open = world_has_been = true;
  return watch_for_finalize(family->setting_value, [] {
    if (whole_world_served()) family->prepare_finalize();
  });
}

int init(int* argc, char*** argv) {
  return start([&] { return open_world(real.Init(argc, argv)); });
}

int init_thread(int* argc, char*** argv, int wanted, int* level) {
  return start([&] { return open_world(real.Init_thread(argc, argv, wanted, level)); });
}

int session_init(MPI_Info info, MPI_Errhandler handler, void* session) {
  return start([&] { return real.Session_init(info, handler, session); });
}

int finalize() {
  world_open = false;
  FinishedRequests::forget();
  return end(real.Finalize);
}

int session_finalize(void* session) {
  // With no MPI_COMM_WORLD, there is nobody to add the figures up.
  if (users == 1 && statistics().enabled() && !world_has_been) log_own_summary();
  return end([&] { return real.Session_finalize(session); });
}

int tool_init(int wanted, int* level) {
  const int code = family->run_start([&] { return real.T_init_thread(wanted, level); });
  if (code == MPI_SUCCESS) family->register_settings();
  return code;
}

const Family& find_family() {
#if defined(TRANSOM_ABI_MPICH)
  return kMpichFamily;
#elif defined(TRANSOM_ABI_OPEN_MPI)
  return kOpenMpiFamily;
#else
  return loaded_function<int()>("opal_progress") != nullptr ? kOpenMpiFamily : kMpichFamily;
#endif
}

/// Runs after the destructors of the program's libraries, and before those of libraries that are loaded
/// later.
[[gnu::destructor]] void on_unload() { Process::halt_threads(); }

}  // namespace

void start_process(MPI_Comm comm) {
  if (Process::current() != nullptr) return;
  private_self(comm);  // `committed` needs it.
  Process::start({family->setting_value, family->drive_host, finish_request, committed},
                 family->enter_progress_loop);
}

MPI_Comm private_self(MPI_Comm parent) {
  const std::lock_guard lock(self_mutex);
  if (self != MPI_COMM_NULL) return self;
  constexpr int kTag = 0x7472;
  int rank = 0;
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group alone = MPI_GROUP_NULL;
  check(PMPI_Comm_rank(parent, &rank), "MPI_Comm_rank");
  check(PMPI_Comm_group(parent, &all), "MPI_Comm_group");
  int code = PMPI_Group_incl(all, 1, &rank, &alone);
  PMPI_Group_free(&all);
  check(code, "MPI_Group_incl");
  code = PMPI_Comm_create_group(parent, alone, kTag, &self);
  PMPI_Group_free(&alone);
  check(code, "MPI_Comm_create_group");
  check(PMPI_Comm_set_errhandler(self, errors_return()), "MPI_Comm_set_errhandler");
  return self;
}

bool world_is_open() noexcept { return world_open.load(std::memory_order_relaxed); }

bool host_is_open() noexcept { return users != 0; }

void connect_lifecycle(transom_entries& entries) {
  entries.Init = init;
  entries.Init_thread = init_thread;
  entries.Finalize = finalize;
  entries.T_init_thread = tool_init;
  if (real.Session_init == nullptr) return;
  entries.Session_init = session_init;
  entries.Session_finalize = session_finalize;
}

extern "C" [[gnu::visibility("default")]] void transom_connect(const transom_entries* host,
                                                               transom_interface* interface) {
  real = *host;
  family = &find_family();
  interface->unsupported = MPI_ERR_UNSUPPORTED_OPERATION;
  interface->end_job = end_job;
  interface->list_runs = list_runs;
  mr::GpuDetector::claim_libraries_after({});  // This module has just been loaded.
  // A libfabric that the host MPI has linked is destroyed before this module is.
  interface->halt_threads = fabric::library_is_loaded() ? Process::halt_threads : [] {};
  connect_lifecycle(interface->entries);
  connect_windows(*interface);
  connect_calls(interface->entries);
  connect_completion(interface->entries);
  connect_memory(interface->entries);
  connect_spawn(interface->entries);
  family->connect(interface->entries);
}

}  // namespace transom::host::pmpi
