/* 2 ranks. Nothing waits for a target that stays outside MPI, and no wait of Transom's stops the
 * host's own traffic. If either did, this would hang. */
#include "test.h"

enum { ORIGIN, TARGET, WORDS = 1 << 17, LARGE = 16 << 20 };

static long data[WORDS];

/* The target leaves its loop only when the origin's last operation has arrived. Each one before it
 * was flushed, so its data must be in the target's memory by then. */
static void target_stays_outside_mpi(int flavor) {
  struct window on = open_window(flavor, (WORDS + 2) * sizeof(long));
  long* memory = on.base;
  if (rank == TARGET) {
    while (__atomic_load_n(&memory[WORDS + 1], __ATOMIC_ACQUIRE) == 0) {
    }
    MPI_Win_sync(on.win);
    CHECK(memory[0] == 2 && memory[WORDS - 1] == 2L * WORDS && memory[WORDS] == 1);
  } else {
    const MPI_Aint at = on.at[TARGET];
    const long one = 1;
    long old = -1;
    for (int i = 0; i < WORDS; ++i) data[i] = i + 1;
    pause_ms(50); /* The target's threads fall asleep. */
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on.win);
    MPI_Put(data, WORDS, MPI_LONG, TARGET, at, WORDS, MPI_LONG, on.win);
    MPI_Win_flush(TARGET, on.win);
    MPI_Accumulate(data, WORDS, MPI_LONG, TARGET, at, WORDS, MPI_LONG, MPI_SUM, on.win);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, TARGET, at + sizeof data, MPI_SUM, on.win);
    MPI_Win_unlock(TARGET, on.win);
    MPI_Win_lock_all(0, on.win);
    MPI_Get(data, WORDS, MPI_LONG, TARGET, at, WORDS, MPI_LONG, on.win);
    MPI_Win_flush(TARGET, on.win);
    CHECK(old == 0 && data[WORDS - 1] == 2L * WORDS);
    /* Not even flushed: the origin goes on to wait in the host. */
    MPI_Accumulate(&one, 1, MPI_LONG, TARGET, at + sizeof data + sizeof one, 1, MPI_LONG, MPI_REPLACE,
                   on.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == ORIGIN) MPI_Win_unlock_all(on.win);
  close_window(&on);
}

enum wait { IN_FENCE, IN_LOCK, IN_REQUEST, IN_SYNC_LOOP };

static void wait_for_peer(enum wait wait, const struct window* on) {
  const long one = 1;
  long word = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  if (wait == IN_FENCE) {
    MPI_Win_fence(MPI_MODE_NOSUCCEED, on->win);
  } else if (wait == IN_SYNC_LOOP) {
    while (!has_landed(on->base, &one, sizeof one)) MPI_Win_sync(on->win);
  } else {
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, on->win);
    MPI_Rget(&word, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, on->win, &request);
    if (wait == IN_LOCK) MPI_Win_flush(TARGET, on->win);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(word == 1);
    MPI_Win_unlock(TARGET, on->win);
  }
}

/* The peer ends the wait only after a large message that the waiting rank must push along. */
static void host_keeps_moving(enum wait wait) {
  struct window on = open_window(CREATE, sizeof(long));
  char* message = calloc(LARGE, 1);
  const long one = 1;
  if (rank == TARGET) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on.win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == ORIGIN) {
    MPI_Request sent = MPI_REQUEST_NULL;
    message[LARGE - 1] = 1;
    MPI_Isend(message, LARGE, MPI_CHAR, TARGET, 0, MPI_COMM_WORLD, &sent);
    wait_for_peer(wait, &on);
    MPI_Wait(&sent, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(message, LARGE, MPI_CHAR, ORIGIN, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(message[LARGE - 1] == 1);
    *(long*)on.base = 1;
    MPI_Win_unlock(TARGET, on.win);
    if (wait == IN_FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win);
    MPI_Win_lock(MPI_LOCK_SHARED, ORIGIN, 0, on.win);
    MPI_Accumulate(&one, 1, MPI_LONG, ORIGIN, 0, 1, MPI_LONG, MPI_REPLACE, on.win);
    MPI_Win_unlock(ORIGIN, on.win);
  }
  free(message);
  close_window(&on);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  for (int flavor = 0, all = flavors(); flavor < all; ++flavor) target_stays_outside_mpi(flavor);
  for (enum wait wait = IN_FENCE; wait <= IN_SYNC_LOOP; ++wait) host_keeps_moving(wait);
  return finish_test();
}
