/* 2 ranks. A window can go through any number of fence epochs, with a target that exposes the only memory. */
#include <mpi.h>
#include <stdio.h>

enum { EPOCHS = 12000 };

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  double *sum, one = 1;
  MPI_Win win;
  MPI_Win_allocate(rank == 0 ? sizeof *sum : 0, sizeof *sum, MPI_INFO_NULL, MPI_COMM_WORLD, &sum, &win);
  if (rank == 0) *sum = 0;
  MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
  for (int i = 0; i < EPOCHS; i++) {
    MPI_Accumulate(&one, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_SUM, win);
    MPI_Win_fence(i == EPOCHS - 1 ? MPI_MODE_NOSUCCEED : 0, win);
  }
  bad += rank == 0 && *sum != EPOCHS * size;
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
