/* 2 ranks. Unlocking completes request-based operations; their requests can be waited for afterwards. */
#include <mpi.h>
#include <stdio.h>

enum { N = 64 };

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int *cells, got[N], peer = (rank + 1) % size;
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
  for (int i = 0; i < N; i++) bad += got[i] != 100 * peer + i;
  for (int i = 0; i < N; i++) MPI_Wait(&request[i], MPI_STATUS_IGNORE), bad += request[i] != MPI_REQUEST_NULL;
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
