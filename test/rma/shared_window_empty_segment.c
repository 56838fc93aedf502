/* 4 ranks, two on each host. A shared window is contiguous across ranks, a rank may add zero bytes, and
 * querying MPI_PROC_NULL gives the first non-empty segment. */
#include "test.h"

enum { N = 16 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  MPI_Comm host;
  MPI_Win win;
  MPI_Aint bytes;
  int local, locals, unit, *mine, *first;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &local);
  MPI_Comm_size(host, &locals);
  int owner = local == locals - 1;
  MPI_Win_allocate_shared(owner ? N * sizeof(int) : 0, sizeof(int), MPI_INFO_NULL, host, &mine, &win);
  MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
  CHECK(bytes == N * sizeof(int) && (!owner || first == mine));
  int* own = first;
  MPI_Win_shared_query(win, local, &bytes, &unit, &own);
  CHECK(owner ? own == mine : bytes == 0 && own == NULL);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  for (int i = 0; owner && i < N; i++) mine[i] = 3 * i;
  MPI_Win_sync(win);
  MPI_Barrier(host);
  MPI_Win_sync(win);
  for (int i = 0; i < N; i++) CHECK(first[i] == 3 * i);
  MPI_Win_unlock_all(win);
  CHECK(served_by_transom(win));

  /* Other hosts reach it through a second window. Without one over all ranks, Transom could not keep
   * MPICH's MPI_Finalize from hanging. */
  MPI_Win world;
  int last = 0;
  MPI_Win_create(first, N * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &world);
  MPI_Win_fence(0, world);
  MPI_Get(&last, 1, MPI_INT, (rank + 1) % ranks, N - 1, 1, MPI_INT, world);
  MPI_Win_fence(0, world);
  CHECK(last == 3 * (N - 1));
  MPI_Win_free(&world);
  MPI_Win_free(&win);
  MPI_Comm_free(&host);
  return finish_test();
}
