/* 2 ranks. A window may be created over a communicator of one process, which is then its own target. */
#include "test.h"

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int cells[4] = {0}, value = 5 + rank, old = -1;
  MPI_Win win;
  MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_SELF, &win);
  MPI_Win_fence(0, win);
  MPI_Put(&value, 1, MPI_INT, 0, 2, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  MPI_Fetch_and_op(&value, &old, MPI_INT, 0, 2, MPI_PROD, win);
  MPI_Win_fence(0, win);
  CHECK(old == value && cells[2] == value * value && cells[0] == 0 && cells[1] == 0 && cells[3] == 0);
  CHECK(served_by_transom(win));
  MPI_Win_free(&win);

  /* Without a window over all ranks, Transom could not keep MPICH's MPI_Finalize from hanging. */
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_free(&win);
  return finish_test();
}
