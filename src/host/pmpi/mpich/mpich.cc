// MPICH, and the MPIs that share its ABI.

#include "host/pmpi/module.h"
#include "host/pmpi/mpich/progress.h"
#include "host/pmpi/mpich/variables.h"

namespace transom::host::pmpi {
namespace {

/// MPICH 4.0's MPI_Request_get_status never polls a generalized request.
int request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  if (Process* running = Process::current()) running->requests.progress();
  return real.Request_get_status(request, flag, status);
}

}  // namespace

void connect_host(transom_entries& entries) {
  entries.Request_get_status = request_get_status;
  connect_cvars(entries);
  connect_pvars(entries);
}

int run_host_start(const std::function<int()>& start) {
  watch_for_queue();
  return start();
}

void register_settings() {}

std::string setting_value(const Setting& setting) { return cvar_value(setting); }

int create_shadow(MPI_Comm self, MPI_Win* shadow) {
  // MPICH 4.0 aborts if it has no context id left for a window, but says so for a communicator.
  MPI_Comm trial = MPI_COMM_NULL;
  if (const int code = PMPI_Comm_dup(self, &trial); code != MPI_SUCCESS) return code;
  PMPI_Comm_free(&trial);
  return real.Win_create_dynamic(MPI_INFO_NULL, self, shadow);
}

/// Intel MPI also shares one handle between its finished requests, but that is an ordinary, counted one.
bool is_permanent(MPI_Request request) noexcept {
  constexpr unsigned kKindShift = 30;
  constexpr unsigned kBuiltIn = 1;
  return static_cast<unsigned>(request) >> kKindShift == kBuiltIn;
}

int keyval_from_fortran(MPI_Fint keyval) noexcept { return keyval - 1; }

}  // namespace transom::host::pmpi
