/* A profiler as users write them: it wraps MPI_Put and calls PMPI_Put. */
#include <mpi.h>
#include <stdio.h>

static int puts_seen;

int MPI_Put(const void* origin, int count, MPI_Datatype type, int rank, MPI_Aint disp, int target_count,
            MPI_Datatype target_type, MPI_Win win) {
  ++puts_seen;
  return PMPI_Put(origin, count, type, rank, disp, target_count, target_type, win);
}

int MPI_Finalize(void) {
  fprintf(stderr, "profiler saw %d puts\n", puts_seen);
  return PMPI_Finalize();
}
