/* 2 ranks. Hundreds of windows can be open at once, each with its own memory and epochs. */
#include <mpi.h>
#include <stdio.h>

enum { WINDOWS = 300 };
static MPI_Win win[WINDOWS];
static int* cell[WINDOWS];

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  static int value[WINDOWS];
  for (int i = 0; i < WINDOWS; i++) {
    value[i] = i + 1;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell[i], &win[i]);
    MPI_Win_fence(0, win[i]);
    MPI_Put(&value[i], 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, win[i]);
  }
  for (int i = WINDOWS - 1; i >= 0; i--) {
    MPI_Win_fence(0, win[i]);
    bad += *cell[i] != value[i];
    MPI_Win_free(&win[i]);
  }

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
