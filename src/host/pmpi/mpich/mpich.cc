// MPICH, and the MPIs that descend from it.

#include "host/pmpi/module.h"
#include "host/pmpi/mpich/progress.h"
#include "host/pmpi/mpich/variables.h"
#include "host/support/draft_abi.h"
#include "host/support/world.h"

namespace transom::host::pmpi {
namespace mpich {
namespace {

void connect(transom_entries& entries) {
  cvars::connect(entries);
  pvars::connect(entries);
}

int run_start(const std::function<int()>& start) {
  watch_for_queue();
  return start();
}

int create_shadow(MPI_Comm parent, MPI_Win* shadow) {
  // MPICH 4.0 aborts if it has no context id left for a window, but says so for a communicator.
  MPI_Comm trial = MPI_COMM_NULL;
  if (const int code = PMPI_Comm_dup(parent, &trial); code != MPI_SUCCESS) return code;
  PMPI_Comm_free(&trial);
  return real.Win_create_dynamic(MPI_INFO_NULL, parent, shadow);
}

/// Intel MPI also shares one handle between its finished requests, but that is an ordinary, counted one.
bool is_permanent([[maybe_unused]] MPI_Request request) {
#ifdef TRANSOM_ABI_MPICH
  constexpr unsigned kKindShift = 30;
  constexpr unsigned kBuiltIn = 1;
  return static_cast<unsigned>(request) >> kKindShift == kBuiltIn;
#else
  return false;
#endif
}

/// Called by hand, MPICH's fatal handlers make ranks exit without a word to the launcher, which may then
/// leave the others waiting.
template <class Object, auto kGetHandler, auto kCallHandler>
int raise_error(Object object, int code) {
  MPI_Errhandler handler{};
  if (kGetHandler(object, &handler) == MPI_SUCCESS) {
    if (handler == MPI_ERRORS_ARE_FATAL || handler == errors_abort()) end_job(code);
    PMPI_Errhandler_free(&handler);
  }
  return kCallHandler(object, code);
}

}  // namespace
}  // namespace mpich

constinit const Family kMpichFamily{
    .connect = mpich::connect,
    .run_start = mpich::run_start,
    .register_settings = [] {},
    .setting_value = mpich::cvars::value_of,
    .drive_host = mpich::drive_host,
    .enter_progress_loop = mpich::enter_progress_loop,
    .leave_progress_loop = [] { mpich::in_progress_loop = false; },
    .prepare_finalize = mpich::prepare_finalize,
    .create_shadow = mpich::create_shadow,
    .start_request = mpich::start_request,
    .is_permanent = mpich::is_permanent,
    .raise_on_window = mpich::raise_error<MPI_Win, PMPI_Win_get_errhandler, PMPI_Win_call_errhandler>,
    .raise_on_communicator =
        mpich::raise_error<MPI_Comm, PMPI_Comm_get_errhandler, PMPI_Comm_call_errhandler>,
    .spawn_uses_path = true,
    .has_intels_notify = true,
};

}  // namespace transom::host::pmpi
