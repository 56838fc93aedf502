// MPICH, and the MPIs that share its ABI.

#include <numeric>
#include <string_view>
#include <thread>
#include <vector>

#include "host/pmpi/module.h"
#include "host/pmpi/mpich/variables.h"

namespace transom::host::pmpi {
namespace {

/// MPICH 4.0's never polls a generalized request.
int request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  if (Process* running = Process::current()) running->requests.progress();
  return real.Request_get_status(request, flag, status);
}

bool runs_over_ucx() {
  std::vector<char> version(MPI_MAX_LIBRARY_VERSION_STRING);
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  return std::string_view(version.data()).find("ch4:ucx") != std::string_view::npos;
}

}  // namespace

void connect_host(transom_entries& entries) {
  entries.Request_get_status = request_get_status;
  connect_cvars(entries);
  connect_pvars(entries);
}

int run_host_start(const std::function<int()>& start) { return start(); }

void register_settings() {}

std::string setting_value(const Setting& setting) { return cvar_value(setting); }

/// MPICH over UCX's TCP transport often hangs in MPI_Finalize, with or without Transom: a rank waits
/// for the flush of a connection whose other end has gone on to the launcher's barrier. It does not
/// if every connection has been used in both directions, and no rank starts to flush while another
/// is still in an MPI call.
void prepare_finalize() {
  constexpr int kMaxRanks = 128;  // Beyond that, connecting all pairs costs too much.
  int size = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 1 || size > kMaxRanks || !runs_over_ucx()) return;
  const std::vector<int> ones(size, 1);
  std::vector<int> places(size);
  std::iota(places.begin(), places.end(), 0);
  std::vector<char> bytes(2 * places.size());
  PMPI_Alltoallv(bytes.data(), ones.data(), places.data(), MPI_CHAR, &bytes[size], ones.data(), places.data(),
                 MPI_CHAR, MPI_COMM_WORLD);
  PMPI_Barrier(MPI_COMM_WORLD);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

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
