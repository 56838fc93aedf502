/* 2 ranks. Hundreds of windows can be open at once, each with its own memory and epochs. */
#include "test.h"

enum { WINDOWS = 300 };
static MPI_Win win[WINDOWS];
static int* cell[WINDOWS];

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  static int value[WINDOWS];
  for (int i = 0; i < WINDOWS; i++) {
    value[i] = i + 1;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell[i], &win[i]);
    MPI_Win_fence(0, win[i]);
    MPI_Put(&value[i], 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win[i]);
  }
  for (int i = WINDOWS - 1; i >= 0; i--) {
    MPI_Win_fence(0, win[i]);
    CHECK(*cell[i] == value[i]);
    MPI_Win_free(&win[i]);
  }
  return finish_test();
}
