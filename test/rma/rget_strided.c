/* 2 ranks. When the request of an MPI_Rget completes the data is in the origin buffer, with no flush,
 * whether or not the datatypes are contiguous. */
#include "test.h"

enum { SIDE = 32 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int *grid, column[SIDE], peer = (rank + 1) % ranks;
  MPI_Datatype down;
  MPI_Win win;
  MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &down);
  MPI_Type_commit(&down);
  MPI_Win_allocate(SIDE * sizeof column, sizeof *grid, MPI_INFO_NULL, MPI_COMM_WORLD, &grid, &win);
  for (int i = 0; i < SIDE * SIDE; i++) grid[i] = 5000 * rank + i + 1;
  MPI_Win_lock_all(0, win);
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int x = 0; x < SIDE; x++) {
    MPI_Request request;
    for (int y = 0; y < SIDE; y++) column[y] = 0;
    MPI_Rget(column, SIDE, MPI_INT, peer, x, 1, down, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int y = 0; y < SIDE; y++) CHECK(column[y] == 5000 * peer + y * SIDE + x + 1);
  }
  MPI_Win_unlock_all(win);
  MPI_Type_free(&down);
  MPI_Win_free(&win);
  return finish_test();
}
