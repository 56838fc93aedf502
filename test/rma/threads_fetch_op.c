/* 2 ranks. With MPI_THREAD_MULTIPLE several threads may issue atomics and flushes on one window at once. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 3, EACH = 100 };
static MPI_Win win;
static int peer;

static void* draw(void* errors) {
  long one = 1, last = -1, ticket;
  for (int i = 0; i < EACH; i++, last = ticket) {
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, peer, 0, MPI_SUM, win);
    MPI_Win_flush(peer, win);
    *(int*)errors += ticket <= last;
  }
  return NULL;
}

int main(int argc, char** argv) {
  int rank, size, level, bad = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  if (level < MPI_THREAD_MULTIPLE) MPI_Abort(MPI_COMM_WORLD, 77);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  long* count;
  pthread_t thread[THREADS];
  int errors[THREADS] = {0};
  peer = (rank + 1) % size;
  MPI_Win_allocate(sizeof *count, sizeof *count, MPI_INFO_NULL, MPI_COMM_WORLD, &count, &win);
  *count = 0;
  MPI_Win_lock_all(0, win);
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int t = 0; t < THREADS; t++) pthread_create(&thread[t], NULL, draw, &errors[t]);
  for (int t = 0; t < THREADS; t++) pthread_join(thread[t], NULL), bad += errors[t];
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(win);
  bad += *count != THREADS * EACH;
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
