/* 3 ranks, on a provider that answers for no stopped process, as none does for a node that is down. Rank 2
 * stops, with a small put on its way there. The flush of a put to rank 1 must neither wait for that nor get
 * its error. The runner ends the job. */
#include <unistd.h>

#include "../rma/test.h"
#include "transom.h"

enum { LIVING = 1, SILENT = 2 };

static int timed_flush(int target, MPI_Win win, double* seconds) {
  const double start = MPI_Wtime();
  const int code = MPI_Win_flush(target, win);
  *seconds = MPI_Wtime() - start;
  return code;
}

/* False once rank 2 is given up. */
static int put_to_both(long value, MPI_Win win) {
  double for_living = 0;
  double for_silent = 0;
  long back = -1;
  CHECK(MPI_Put(&value, 1, MPI_LONG, SILENT, 0, 1, MPI_LONG, win) == MPI_SUCCESS);
  CHECK(MPI_Put(&value, 1, MPI_LONG, LIVING, 0, 1, MPI_LONG, win) == MPI_SUCCESS);
  CHECK(timed_flush(LIVING, win, &for_living) == MPI_SUCCESS);
  const int code = timed_flush(SILENT, win, &for_silent);
  CHECK(MPI_Get(&back, 1, MPI_LONG, LIVING, 0, 1, MPI_LONG, win) == MPI_SUCCESS);
  CHECK(MPI_Win_flush(LIVING, win) == MPI_SUCCESS && back == value);
  if (code == MPI_SUCCESS) return 1;
  CHECK(transom_failure_of(code) == TRANSOM_TIMEOUT && for_living < for_silent);
  printf("living_s=%.6f silent_s=%.6f\n", for_living, for_silent);
  return 0;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(ALLOCATE, sizeof(long));
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
  long value = 0;
  if (rank == 0) CHECK(put_to_both(++value, on.win));
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == SILENT) signal_self_after(SIGSTOP, 200); /* The barrier's last messages have left. */
  if (rank == 0) {
    while (put_to_both(++value, on.win)) pause_ms(20);
    printf("rank 0 %s\n", failures == 0 ? "survived" : "failed");
    fflush(stdout);
  }
  for (;;) pause();
}
