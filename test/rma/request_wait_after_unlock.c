/* 2 ranks. Unlocking completes request-based operations; their requests can be waited for afterwards. */
#include "test.h"

enum { N = 64 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int *cells, got[N], peer = (rank + 1) % ranks;
  MPI_Request request[N];
  MPI_Win win;
  MPI_Win_allocate(sizeof got, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
  for (int i = 0; i < N; i++) cells[i] = 100 * rank + i, got[i] = -1;
  MPI_Win_unlock(rank, win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
  for (int i = 0; i < N; i++) MPI_Rget(&got[i], 1, MPI_INT, peer, i, 1, MPI_INT, win, &request[i]);
  MPI_Win_unlock(peer, win);
  for (int i = 0; i < N; i++) CHECK(got[i] == 100 * peer + i);
  for (int i = 0; i < N; i++) MPI_Wait(&request[i], MPI_STATUS_IGNORE), CHECK(request[i] == MPI_REQUEST_NULL);
  MPI_Win_free(&win);
  return finish_test();
}
