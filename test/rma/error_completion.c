/* 2 ranks, on a provider that fails an operation sooner or later. That must come as a transport error,
 * and no operation may be applied twice. Rank 1 only serves. */
#include <stdint.h>

#include "test.h"
#include "transom.h"

enum { BYTES = 1 << 15 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  static char block[BYTES];
  struct window on = open_window(ALLOCATE, BYTES + 8);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
  int code = MPI_SUCCESS;
  for (int64_t done = 0, one = 1, old = -1; rank == 0 && code == MPI_SUCCESS; ++done) {
    code = MPI_Put(block, BYTES, MPI_CHAR, 1, 8, BYTES, MPI_CHAR, on.win);
    if (code == MPI_SUCCESS) code = MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 1, 0, MPI_SUM, on.win);
    if (code == MPI_SUCCESS) code = MPI_Win_flush(1, on.win);
    CHECK(code != MPI_SUCCESS || old == done);
  }
  CHECK(rank != 0 || transom_failure_of(code) == TRANSOM_TRANSPORT_ERROR);
  MPI_Win_unlock_all(on.win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (MPI_Win_free(&on.win) != MPI_SUCCESS) CHECK(MPI_Win_free(&on.win) == MPI_SUCCESS);
  return finish_test();
}
