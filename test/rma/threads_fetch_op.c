/* 2 ranks. With MPI_THREAD_MULTIPLE several threads may issue atomics and flushes on one window at once. */
#include <pthread.h>

#include "test.h"

enum { THREADS = 3, EACH = 100 };
static MPI_Win win;
static int peer;

static void* draw(void* unused) {
  long one = 1, last = -1, ticket;
  for (int i = 0; i < EACH; i++, last = ticket) {
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, peer, 0, MPI_SUM, win);
    MPI_Win_flush(peer, win);
    CHECK(ticket > last);
  }
  return unused;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_MULTIPLE);

  long* count;
  pthread_t thread[THREADS];
  peer = (rank + 1) % ranks;
  MPI_Win_allocate(sizeof *count, sizeof *count, MPI_INFO_NULL, MPI_COMM_WORLD, &count, &win);
  *count = 0;
  MPI_Win_lock_all(0, win);
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int t = 0; t < THREADS; t++) pthread_create(&thread[t], NULL, draw, NULL);
  for (int t = 0; t < THREADS; t++) pthread_join(thread[t], NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(win);
  CHECK(*count == THREADS * EACH);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  return finish_test();
}
