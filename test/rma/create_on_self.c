/* 2 ranks. A window may be created over a communicator of one process, which is then its own target. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int cells[4] = {0}, value = 5 + rank, old = -1;
  MPI_Win win;
  MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_SELF, &win);
  MPI_Win_fence(0, win);
  MPI_Put(&value, 1, MPI_INT, 0, 2, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  MPI_Fetch_and_op(&value, &old, MPI_INT, 0, 2, MPI_PROD, win);
  MPI_Win_fence(0, win);
  bad += old != value || cells[2] != value * value || cells[0] || cells[1] || cells[3];
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
