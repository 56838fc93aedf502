/* 3 ranks, of which 0 and 2 share a host. Rank 0 makes no MPI call while both others send it frames in turn,
 * so that both of its progress threads are woken again and again. */
#include "../rma/test.h"

enum { ROUNDS = 40, SUM = 0, DONE = 1 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(CREATE, 2 * sizeof(double));
  const double* own = on.base;
  const double one = 1, origins = ranks - 1;
  MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
  for (int round = 0; rank != 0 && round <= ROUNDS; ++round) {
    pause_ms(3 + rank);
    MPI_Accumulate(&one, 1, MPI_DOUBLE, 0, (round < ROUNDS ? SUM : DONE) * sizeof one, 1, MPI_DOUBLE, MPI_SUM,
                   on.win);
    MPI_Win_flush(0, on.win);
  }
  while (rank == 0 && !has_landed(own + DONE, &origins, sizeof origins)) pause_ms(10);
  meet(on.win);
  if (rank == 0) CHECK(own[SUM] == (ranks - 1) * ROUNDS);
  MPI_Win_unlock_all(on.win);
  close_window(&on);
  return finish_test();
}
