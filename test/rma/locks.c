/* Locks exclude between near and far origins, and lock orders that MPI allows do not deadlock. */
#include "test.h"

enum { ROUNDS = 60 };

static long read_word(const struct window* on, int target) {
  long word = -1;
  MPI_Get(&word, 1, MPI_LONG, target, on->at[target], 1, MPI_LONG, on->win);
  MPI_Win_flush(target, on->win);
  return word;
}

/* Writers lock ranks 0 and then the last, and increment both without atomics. Readers lock all, touch
 * the two in the opposite order, and must find them equal. */
static void writers_and_lock_all(int flavor) {
  struct window on = open_window(flavor, sizeof(long));
  const int last = ranks - 1;
  for (int round = 0; round < ROUNDS; ++round) {
    if ((round + rank) % 2 == 0) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, on.win);
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, on.win);
      const long next = read_word(&on, last) + 1;
      MPI_Put(&next, 1, MPI_LONG, last, on.at[last], 1, MPI_LONG, on.win);
      MPI_Put(&next, 1, MPI_LONG, 0, on.at[0], 1, MPI_LONG, on.win);
      MPI_Win_unlock(last, on.win);
      MPI_Win_unlock(0, on.win);
    } else {
      MPI_Win_lock_all(0, on.win);
      const long seen = read_word(&on, last);
      CHECK(read_word(&on, 0) == seen);
      MPI_Win_unlock_all(on.win);
    }
  }
  meet(on.win);
  CHECK((rank != 0 && rank != last) || *(long*)on.base == (long)ranks * ROUNDS / 2);
  close_window(&on);
}

/* Whole epochs are sent before the lock is granted, and must not touch memory until it is. */
static void epochs_wait_at_the_target(int flavor) {
  struct window on = open_window(flavor, sizeof(long));
  long* counter = on.base;
  const long one = 1;
  long old = -1;
  if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, on.win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    pause_ms(100);
    CHECK(*counter == 0);
    *counter = 1000;
  } else {
    MPI_Win_lock(rank % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, on.win);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, on.at[0], MPI_SUM, on.win);
  }
  MPI_Win_unlock(0, on.win);
  CHECK(rank == 0 || old >= 1000);
  meet(on.win);
  CHECK(rank != 0 || *counter == 1000 + ranks - 1);
  close_window(&on);
}

/* A flush with nothing before it still means that the lock is held. */
static void flush_acquires(int flavor) {
  struct window on = open_window(flavor, sizeof(long));
  const long one = 1;
  if (rank == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, on.win);
    MPI_Win_flush(0, on.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    pause_ms(50);
    MPI_Put(&one, 1, MPI_LONG, 0, on.at[0], 1, MPI_LONG, on.win);
  } else {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, on.win);
    CHECK(read_word(&on, 0) == 1);
  }
  MPI_Win_unlock(0, on.win);
  close_window(&on);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  for (int flavor = 0, all = flavors(); flavor < all; ++flavor) {
    writers_and_lock_all(flavor);
    epochs_wait_at_the_target(flavor);
    flush_acquires(flavor);
  }
  return finish_test();
}
