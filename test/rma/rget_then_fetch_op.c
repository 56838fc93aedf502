/* 2 ranks. Under an exclusive lock a completed MPI_Rget and a following MPI_Fetch_and_op see the same
 * value, and no increment is lost. */
#include <stdint.h>

#include "test.h"

enum { ROUNDS = 500 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int64_t *counter, one = 1, last = -1;
  MPI_Win win;
  MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
  *counter = 0;
  MPI_Win_unlock(rank, win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < ROUNDS; i++) {
    int64_t seen = -1, fetched = -2;
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Rget(&seen, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Fetch_and_op(&one, &fetched, MPI_INT64_T, 0, 0, MPI_SUM, win);
    MPI_Win_unlock(0, win);
    CHECK(seen == fetched && fetched > last);
    last = fetched;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
  CHECK(*counter == (rank == 0 ? ROUNDS * ranks : 0));
  MPI_Win_unlock(rank, win);
  MPI_Win_free(&win);
  return finish_test();
}
