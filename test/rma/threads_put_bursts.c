/* 2 ranks. More threads than there are reservations put bursts of mixed lengths on two windows, and each
 * reads its own back after its own flush. A last burst must arrive with no flush at all. */
#include <pthread.h>

#include "test.h"

enum { THREADS = 10, WINDOWS = 2, WORDS = 2000, ROUNDS = 6, LONGEST = 33 };

static struct window on[WINDOWS];
static long values[THREADS][WORDS];

static void put_burst(int thread, long round, MPI_Win win) {
  long* own = values[thread];
  for (int i = 0; i < WORDS; ++i) own[i] = (round * THREADS + thread) * WORDS + i;
  for (int at = 0, count = 0; at < WORDS; at += count) {
    count = at % 7 == 0 && at + LONGEST <= WORDS ? 1 + at % LONGEST : 1;
    MPI_Put(own + at, count, MPI_LONG, 1 - rank, (thread * WORDS + at) * sizeof(long), count, MPI_LONG, win);
  }
}

static void* put_and_read_back(void* argument) {
  const int thread = *(int*)argument;
  long seen[WORDS];
  for (long round = 1; round <= ROUNDS; ++round) {
    MPI_Win win = on[(thread + round) % WINDOWS].win;
    put_burst(thread, round, win);
    MPI_Win_flush(1 - rank, win);
    MPI_Get(seen, WORDS, MPI_LONG, 1 - rank, thread * sizeof seen, WORDS, MPI_LONG, win);
    MPI_Win_flush_local(1 - rank, win);
    CHECK(memcmp(seen, values[thread], sizeof seen) == 0);
  }
  return NULL;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_MULTIPLE);
  for (int w = 0; w < WINDOWS; ++w) {
    on[w] = open_window(CREATE, sizeof values);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, on[w].win);
  }
  pthread_t threads[THREADS];
  int numbers[THREADS];
  for (int t = 0; t < THREADS; ++t) {
    numbers[t] = t;
    pthread_create(&threads[t], NULL, put_and_read_back, &numbers[t]);
  }
  for (int t = 0; t < THREADS; ++t) pthread_join(threads[t], NULL);

  put_burst(0, ROUNDS + 1, on[0].win);
  while (!has_landed((long*)on[0].base + WORDS - 1, &values[0][WORDS - 1], sizeof(long))) pause_ms(1);
  for (int w = 0; w < WINDOWS; ++w) {
    MPI_Win_unlock_all(on[w].win);
    close_window(&on[w]);
  }
  return finish_test();
}
