/* Rank 1 skips the last fence and frees the window. All ranks are told, and all get the window freed. */
#include "test.h"

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(ALLOCATE, 8);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  CHECK(MPI_Win_fence(0, on.win) == MPI_SUCCESS);
  CHECK(class_of(rank == 1 ? MPI_Win_free(&on.win) : MPI_Win_fence(0, on.win)) == MPI_ERR_RMA_SYNC);
  close_window(&on);
  return finish_test();
}
