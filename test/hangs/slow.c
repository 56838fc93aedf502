/* slow MODE   Programs that are slow, but do not hang. A comment such as @fence marks a line that must be
 * named.
 *
 *   straggler  8 ranks; rank 5 is late for each fence, and keeps losing its processor within it
 *   hog        8 ranks; rank 5 holds a lock for long
 *   flushes    2 ranks; a flush follows each small put on a created window
 *   polls      2 ranks; each of several loops polls for longer than TRANSOM_WARN_AFTER=1s, and gets on */
#define _GNU_SOURCE
#include <sys/syscall.h>

#include "../rma/test.h"

enum { SLOW_RANK = 5, ROUNDS = 10 };

static long word;

static _Thread_local int hesitates;

/* Stands in for the C library's, so that a thread can be held up between any two readings of the clock. */
int clock_gettime(clockid_t clock_id, struct timespec* tp) {
  if (hesitates) usleep(100);
  return (int)syscall(SYS_clock_gettime, clock_id, tp);
}

static void straggler(MPI_Win win) {
  hesitates = rank == SLOW_RANK;
  for (int round = 0; round < ROUNDS; ++round) {
    if (rank == SLOW_RANK) pause_ms(200);
    MPI_Win_fence(0, win); /* @fence */
  }
  hesitates = 0;
}

static void hog(MPI_Win win) {
  for (int round = 0; round < ROUNDS; ++round) {
    if (rank != SLOW_RANK) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Put(&word, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win); /* @put */
    MPI_Win_flush(0, win);
    if (rank == SLOW_RANK) MPI_Barrier(MPI_COMM_WORLD), pause_ms(200);
    MPI_Win_unlock(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void flushes(MPI_Win win) {
  MPI_Win_lock_all(0, win);
  for (int i = 0; i < 200 && rank == 0; ++i) {
    MPI_Put(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win); /* @flushed_put */
    MPI_Win_flush(1, win);
  }
  MPI_Win_unlock_all(win);
}

static void add_to(MPI_Win win, int target, long amount) {
  MPI_Accumulate(&amount, 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM, win);
  MPI_Win_flush(target, win);
}

static void await_value(MPI_Win win, long value) {
  for (word = 0; word < value; MPI_Win_flush(0, win))
    MPI_Fetch_and_op(NULL, &word, MPI_LONG, 0, 0, MPI_NO_OP, win);
}

static void polls(MPI_Win win, const long* own) {
  enum { STEPS = 20, STEP_MS = 100 };
  MPI_Win_lock_all(0, win);
  /* A counter that grows. */
  for (int step = 0; step < STEPS && rank == 1; ++step) pause_ms(STEP_MS), add_to(win, 0, 1);
  if (rank == 0) await_value(win, STEPS);
  MPI_Barrier(MPI_COMM_WORLD);
  /* A flag that is reset at once, so that it nearly always has one value. */
  for (int step = 0; step < STEPS; ++step) {
    if (rank == 1) pause_ms(STEP_MS);
    if (rank == 0) await_value(win, STEPS + 1);
    add_to(win, 0, rank == 0 ? -1 : 1);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  /* The rank's own counter, which grows. */
  for (int step = 0; step < STEPS && rank == 0; ++step) pause_ms(STEP_MS), add_to(win, 1, 1);
  const long steps = STEPS;
  while (rank == 1 && !has_landed(own, &steps, sizeof steps)) MPI_Win_sync(win);
  MPI_Win_unlock_all(win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(strcmp(argv[1], "flushes") == 0 ? CREATE : ALLOCATE, sizeof word);
  if (strcmp(argv[1], "straggler") == 0) straggler(on.win);
  if (strcmp(argv[1], "hog") == 0) hog(on.win);
  if (strcmp(argv[1], "flushes") == 0) flushes(on.win);
  if (strcmp(argv[1], "polls") == 0) polls(on.win, on.base);
  close_window(&on);
  return finish_test();
}
