/* 2 ranks. MPI_Win_free releases the window: creating and freeing in a loop needs bounded memory. */
#include "test.h"

enum { WARM_UP = 100, ROUNDS = 600, ALLOWED_KIB = 1024 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  static _Alignas(4096) int cell;
  long before = 0;
  for (int i = 0; i < WARM_UP + ROUNDS; i++) {
    MPI_Win win;
    if (i == WARM_UP) before = peak_kib();
    MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&i, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK(cell == i);
    MPI_Win_free(&win);
  }
  long grown = peak_kib() - before;
  if (!CHECK(SANITIZED || grown <= ALLOWED_KIB)) fprintf(stderr, "rank %d grew by %ld KiB\n", rank, grown);
  return finish_test();
}
