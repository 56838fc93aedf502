/* 2 ranks. A window can go through any number of fence epochs, with a target that exposes the only memory. */
#include "test.h"

enum { EPOCHS = 12000 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  double *sum, one = 1;
  MPI_Win win;
  MPI_Win_allocate(rank == 0 ? sizeof *sum : 0, sizeof *sum, MPI_INFO_NULL, MPI_COMM_WORLD, &sum, &win);
  if (rank == 0) *sum = 0;
  MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
  for (int i = 0; i < EPOCHS; i++) {
    MPI_Accumulate(&one, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_SUM, win);
    MPI_Win_fence(i == EPOCHS - 1 ? MPI_MODE_NOSUCCEED : 0, win);
  }
  CHECK(rank != 0 || *sum == EPOCHS * ranks);
  MPI_Win_free(&win);
  return finish_test();
}
