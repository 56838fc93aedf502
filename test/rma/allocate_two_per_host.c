/* 4 ranks, two on each host. Every rank of an allocated window is a valid target, near or far, and
 * window sizes may differ. */
#include "test.h"

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  double *cells, mark = rank + 1;
  MPI_Win win;
  int count = 1 + 300 * rank;
  MPI_Win_allocate(count * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
  for (int i = 0; i < count; i++) cells[i] = 0;
  MPI_Win_lock_all(0, win);
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int to = 0; to < ranks; to++)
    MPI_Accumulate(&mark, 1, MPI_DOUBLE, to, 300 * to, 1, MPI_DOUBLE, MPI_SUM, win);
  MPI_Win_flush_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(win);
  for (int i = 0; i < count; i++) CHECK(cells[i] == (i == count - 1 ? ranks * (ranks + 1) / 2 : 0));
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  return finish_test();
}
