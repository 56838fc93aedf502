// How the ranks meet before MPICH's MPI_Finalize. See docs/hosts.md.
#include <algorithm>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "host/pmpi/module.h"
#include "host/pmpi/mpich/progress.h"

namespace transom::host::pmpi::mpich {
namespace {

bool runs_over_ucx() { return library_version().find("ch4:ucx") != std::string::npos; }

/// Not the blocking call: after a few of those, MVAPICH 4.1 reads a setting that MPI_T_finalize has freed.
void barrier() {
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Ibarrier(MPI_COMM_WORLD, &request);
  real.Wait(&request, MPI_STATUS_IGNORE);
}

/// Collective, and a barrier. Returns a time after which all ranks will most likely have left this call. That
/// is longer where they compete for cores, which a few barriers show.
std::chrono::duration<double> agree_on_pause() {
  constexpr int kTrials = 4;
  const double start = PMPI_Wtime();
  for (int trial = 0; trial < kTrials; ++trial) barrier();
  double seconds = PMPI_Wtime() - start;
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Iallreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
  real.Wait(&request, MPI_STATUS_IGNORE);
  return std::chrono::duration<double>(std::min(0.1 + 4 * seconds, 1.0));
}

/// MPICH over UCX's TCP transport often hangs in MPI_Finalize, with or without Transom: a rank waits
/// for the flush of a connection whose other end has gone on to the launcher's barrier. The hang does not
/// occur if every connection has been used in both directions, and no rank starts to flush while another is
/// still in an MPI call.
void settle_connections(int size) {
  const std::vector<int> ones(size, 1);
  std::vector<int> places(size);
  std::iota(places.begin(), places.end(), 0);
  std::vector<char> bytes(2 * places.size());
  PMPI_Alltoallv(bytes.data(), ones.data(), places.data(), MPI_CHAR, &bytes[size], ones.data(), places.data(),
                 MPI_CHAR, MPI_COMM_WORLD);
  std::this_thread::sleep_for(agree_on_pause());
}

}  // namespace

void prepare_finalize() {
  constexpr int kMaxRanks = 128;  // Beyond that, connecting all pairs costs too much.
  int size = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 1) return;
  if (size <= kMaxRanks && runs_over_ucx()) return settle_connections(size);
  // MPICH 4.2 over libfabric lets a rank leave alone. No rank would then be left to name one that never ends.
  barrier();
}

}  // namespace transom::host::pmpi::mpich
