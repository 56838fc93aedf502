/* 4 ranks, two on each host. MPI_Fetch_and_op is atomic between origins on the target's host and
 * origins elsewhere: every ticket is handed out once, and to one origin in program order. */
#include "test.h"

enum { EACH = 200, MAX_RANKS = 16 };
static int drawn[EACH * MAX_RANKS];

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  long *next, one = 1, ticket[EACH];
  MPI_Win win;
  MPI_Win_allocate(sizeof *next, sizeof *next, MPI_INFO_NULL, MPI_COMM_WORLD, &next, &win);
  *next = 0;
  MPI_Win_lock_all(0, win);
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < EACH; i++) MPI_Fetch_and_op(&one, &ticket[i], MPI_LONG, 0, 0, MPI_SUM, win);
  MPI_Win_unlock_all(win);
  for (int i = 0; i < EACH; i++) {
    if (CHECK(ticket[i] >= 0 && ticket[i] < (long)EACH * ranks)) drawn[ticket[i]]++;
    CHECK(i == 0 || ticket[i] > ticket[i - 1]);
  }
  MPI_Allreduce(MPI_IN_PLACE, drawn, EACH * ranks, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < EACH * ranks; i++) CHECK(drawn[i] == 1);
  MPI_Win_free(&win);
  return finish_test();
}
