/* A race, and its cure. Each rank puts a value into its right-hand rank's halo, and reads its own.
 *
 *   mpicc -g racy_halo.c -o racy_halo
 *   TRANSOM_RACES=on mpirun -n 2 transom-run ./racy_halo
 *   TRANSOM_RACES=on mpirun -n 2 transom-run ./racy_halo cured
 *
 * A barrier completes no put. Within a node the value arrives at once, so the mistake shows only on a
 * cluster. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  double* halo = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Init(&argc, &argv);
  const int cured = argc > 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Win_allocate(sizeof *halo, sizeof *halo, MPI_INFO_NULL, MPI_COMM_WORLD, &halo, &win);
  MPI_Win_set_name(win, "halo");
  MPI_Win_lock_all(0, win);

  const double edge = 1.0 + rank;
  MPI_Put(&edge, 1, MPI_DOUBLE, (rank + 1) % ranks, 0, 1, MPI_DOUBLE, win);
  if (cured) MPI_Win_flush_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(win);
  printf("rank %d has %g\n", rank, *halo);

  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
