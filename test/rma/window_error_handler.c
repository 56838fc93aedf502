/* 2 ranks. Misuse that is detected goes to the window's error handler with the fitting class:
 * MPI_ERR_RANK for a bad rank, MPI_ERR_RMA_SYNC for closing an epoch that is not open. */
#include "test.h"

static int raised;

static void note(MPI_Win* win, int* code, ...) {
  (void)win;
  MPI_Error_class(*code, &raised);
}

static int raises(int code, int wanted) {
  const int got = raised;
  raised = MPI_SUCCESS;
  return code != MPI_SUCCESS && got == wanted;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int* cell;
  MPI_Errhandler handler;
  MPI_Win win;
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
  MPI_Win_create_errhandler(note, &handler);
  MPI_Win_set_errhandler(win, handler);
  CHECK(raises(MPI_Win_lock(MPI_LOCK_SHARED, -77, 0, win), MPI_ERR_RANK));
  CHECK(raises(MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, win), MPI_ERR_RANK));
  CHECK(raises(MPI_Win_unlock((rank + 1) % ranks, win), MPI_ERR_RMA_SYNC));
  CHECK(raises(MPI_Win_complete(win), MPI_ERR_RMA_SYNC));
  MPI_Errhandler_free(&handler);
  MPI_Win_free(&win);
  return finish_test();
}
