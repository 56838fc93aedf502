#include "host/support/world.h"

#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/launcher.h"

namespace transom::host {

bool has_world() noexcept {
  int initialized = 0;
  int finalized = 0;
  PMPI_Initialized(&initialized);
  PMPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

void end_job(int code) noexcept {
  std::fflush(stdout);
  if (!has_world()) transom_end_rank(code);
  // A launcher may drop what it has not read when the job ends.
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  PMPI_Abort(MPI_COMM_WORLD, code);
  std::_Exit(code);  // From 4.2 on, MPICH may return once it has told the launcher.
}

}  // namespace transom::host
