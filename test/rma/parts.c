/* 3 or more ranks, whose parts of a window all differ. Each touches only the next, in two windows: one for
 * which all ranks have the same handle, and one for which they have not. */
#include "test.h"

static void exercise(void) {
  const int next = (rank + 1) % ranks;
  long* words = NULL;
  MPI_Win win = MPI_WIN_NULL;
  /* Rank r has r + 1 items, each of r + 1 words. */
  MPI_Win_allocate((MPI_Aint)sizeof(long) * (rank + 1) * (rank + 1), (int)sizeof(long) * (rank + 1),
                   MPI_INFO_NULL, MPI_COMM_WORLD, &words, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  const long value = 100 + rank;
  MPI_Win_fence(0, win);
  CHECK(class_of(MPI_Put(&value, 1, MPI_LONG, next, next + 1, 1, MPI_LONG, win)) == MPI_ERR_RMA_RANGE);
  CHECK(MPI_Put(&value, 1, MPI_LONG, next, next, 1, MPI_LONG, win) == MPI_SUCCESS);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  CHECK(words[(long)rank * (rank + 1)] == 100 + (rank + ranks - 1) % ranks);

  /* The lock that was taken last is not the only one that counts. */
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
  MPI_Win_unlock(rank, win);
  CHECK(MPI_Win_flush_all(win) == MPI_SUCCESS);
  CHECK(class_of(MPI_Win_lock_all(0, win)) == MPI_ERR_RMA_SYNC);
  MPI_Win_unlock(next, win);
  CHECK(class_of(MPI_Win_flush_all(win)) == MPI_ERR_RMA_SYNC);
  CHECK(MPI_Win_free(&win) == MPI_SUCCESS);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  exercise();
  for (int i = 0; i < rank; ++i) {
    MPI_Win own = MPI_WIN_NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &own);
    MPI_Win_free(&own);
  }
  exercise();
  return finish_test();
}
