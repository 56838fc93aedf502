/* 4 ranks. MPI_Accumulate reads and updates the elements its datatypes name, also when a datatype holds
 * a single element at a non-zero displacement. */
#include "test.h"

enum { N = 24 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  double *sum, add[N];
  MPI_Win win;
  MPI_Win_allocate(sizeof add, sizeof *sum, MPI_INFO_NULL, MPI_COMM_WORLD, &sum, &win);
  for (int i = 0; i < N; i++) sum[i] = 0, add[i] = i + 1;
  MPI_Win_lock_all(0, win);
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < N; i++) {
    int mirror = N - 1 - i;
    MPI_Datatype here, there;
    MPI_Type_create_indexed_block(1, 1, &i, MPI_DOUBLE, &here);
    MPI_Type_create_indexed_block(1, 1, &mirror, MPI_DOUBLE, &there);
    MPI_Type_commit(&here);
    MPI_Type_commit(&there);
    MPI_Accumulate(add, 1, here, 0, 0, 1, there, MPI_SUM, win);
    MPI_Type_free(&here);
    MPI_Type_free(&there);
  }
  MPI_Win_flush_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(win);
  for (int i = 0; i < N; i++) CHECK(sum[i] == (rank == 0 ? ranks * (N - i) : 0));
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  return finish_test();
}
