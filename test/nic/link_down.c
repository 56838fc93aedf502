/* link_down DOWN UP, on 2 ranks. Rank 0 runs the command DOWN, and then reads from rank 1. It must get an
 * error, after which nothing lands in its buffer, though the command UP brings the link back. The runner ends
 * the job. */
#include <unistd.h>

#include "../rma/test.h"
#include "transom.h"

enum { BYTES = 4 << 20, MARK = 0x77 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(ALLOCATE, BYTES);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
  static char buffer[BYTES];
  CHECK(MPI_Get(buffer, BYTES, MPI_CHAR, 1 - rank, 0, BYTES, MPI_CHAR, on.win) == MPI_SUCCESS);
  CHECK(MPI_Win_flush_all(on.win) == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    pause_ms(500); /* The barrier's last messages have left. */
    CHECK(system(argv[1]) == 0);
    int code = MPI_Get(buffer, BYTES, MPI_CHAR, 1, 0, BYTES, MPI_CHAR, on.win);
    if (code == MPI_SUCCESS) code = MPI_Win_flush(1, on.win);
    CHECK(transom_failure_of(code) == TRANSOM_TIMEOUT || transom_failure_of(code) == TRANSOM_TRANSPORT_ERROR);
    memset(buffer, MARK, BYTES);
    CHECK(system(argv[2]) == 0);
    pause_ms(3000);
    CHECK(holds_only(buffer, BYTES, MARK));
    printf("rank 0 %s\n", failures == 0 ? "survived" : "failed");
    fflush(stdout);
  }
  for (;;) pause();
}
