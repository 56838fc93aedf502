/* 2 ranks. Threads get from a dynamic window, so that one registers and closes memory at the target while
 * others serve reads there. */
#include <pthread.h>

#include "test.h"

enum { THREADS = 4, BATCH = 16, ROUNDS = 400 };

static struct window on;

static void* get_all(void* wrong) {
  const int peer = 1 - rank;
  for (int round = 0; round < ROUNDS; ++round) {
    long got[BATCH];
    for (int i = 0; i < BATCH; ++i)
      MPI_Get(&got[i], 1, MPI_LONG, peer, on.at[peer] + i * sizeof(long), 1, MPI_LONG, on.win);
    MPI_Win_flush(peer, on.win);
    for (int i = 0; i < BATCH; ++i) *(int*)wrong += got[i] != 100L * peer + i;
  }
  return NULL;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_MULTIPLE);
  on = open_window(DYNAMIC, BATCH * sizeof(long));
  for (int i = 0; i < BATCH; ++i) ((long*)on.base)[i] = 100L * rank + i;
  meet(on.win);
  MPI_Win_lock_all(0, on.win);
  pthread_t threads[THREADS];
  int wrong[THREADS] = {0};
  for (int i = 0; i < THREADS; ++i) pthread_create(&threads[i], NULL, get_all, &wrong[i]);
  for (int i = 0; i < THREADS; ++i) {
    pthread_join(threads[i], NULL);
    CHECK(wrong[i] == 0);
  }
  MPI_Win_unlock_all(on.win);
  close_window(&on);
  return finish_test();
}
