// An all-to-all and a pause before MPI_Finalize, where MPICH runs over UCX. See docs/hosts.md.
#include <numeric>
#include <string_view>
#include <thread>
#include <vector>

#include "host/pmpi/module.h"

namespace transom::host::pmpi {
namespace {

bool runs_over_ucx() {
  std::vector<char> version(MPI_MAX_LIBRARY_VERSION_STRING);
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  return std::string_view(version.data()).find("ch4:ucx") != std::string_view::npos;
}

}  // namespace

/// MPICH over UCX's TCP transport often hangs in MPI_Finalize, with or without Transom: a rank waits
/// for the flush of a connection whose other end has gone on to the launcher's barrier. The hang does not
/// occur if every connection has been used in both directions, and no rank starts to flush while another is
/// still in an MPI call.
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

}  // namespace transom::host::pmpi
