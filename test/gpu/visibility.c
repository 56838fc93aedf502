/* 2 ranks, where the NIC reaches the GPUs. Whichever way a rank learns that a NIC has written to its GPU's
 * memory, the data is there. The stand-ins hold such writes back until they are flushed, even from the
 * program's copies. */
#include "../rma/test.h"

enum { ORIGIN, TARGET, WORDS = 1 << 14 };

enum way { FENCE, WAIT, TEST, LOCK, FLAG, MESSAGE, WAYS };

static long stamp;
static long* buffer; /* on the GPU */

static void fill(long* device) {
  static long words[WORDS];
  for (int i = 0; i < WORDS; ++i) words[i] = stamp + i;
  copy_kind(DEVICE, device, words, sizeof words);
}

static int filled(const long* device) {
  static long words[WORDS];
  copy_kind(DEVICE, words, device, sizeof words);
  for (int i = 0; i < WORDS; ++i) {
    if (words[i] != stamp + i) return 0;
  }
  return 1;
}

static void put(const struct window* on) {
  if (rank == ORIGIN) MPI_Put(buffer, WORDS, MPI_LONG, TARGET, on->at[TARGET], WORDS, MPI_LONG, on->win);
}

static void put_in_general_epoch(const struct window* on, int tests) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group peer = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  MPI_Group_excl(all, 1, &rank, &peer);
  if (rank == ORIGIN) {
    MPI_Win_start(peer, 0, on->win);
    put(on);
    MPI_Win_complete(on->win);
  } else {
    MPI_Win_post(peer, 0, on->win);
    for (int done = 0; tests && !done;) MPI_Win_test(on->win, &done);
    if (!tests) MPI_Win_wait(on->win);
  }
  MPI_Group_free(&peer);
  MPI_Group_free(&all);
}

/* The origin flushes, and then raises a flag in system memory, or sends a message. */
static void put_and_signal(const struct window* on, int by_flag) {
  struct window flag = open_window(ALLOCATE, sizeof(long));
  MPI_Win_lock_all(0, on->win);
  MPI_Win_lock_all(0, flag.win);
  put(on);
  if (rank == ORIGIN) {
    MPI_Win_flush(TARGET, on->win);
    if (by_flag) MPI_Put(&stamp, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, flag.win);
    if (by_flag) MPI_Win_flush(TARGET, flag.win);
    if (!by_flag) MPI_Send(NULL, 0, MPI_BYTE, TARGET, 0, MPI_COMM_WORLD);
  } else {
    while (by_flag && !has_landed(flag.base, &stamp, sizeof stamp)) MPI_Win_sync(flag.win);
    if (by_flag) MPI_Win_sync(on->win);
    if (!by_flag) MPI_Recv(NULL, 0, MPI_BYTE, ORIGIN, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(filled(on->base));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_unlock_all(flag.win);
  MPI_Win_unlock_all(on->win);
  close_window(&flag);
}

static void target_learns(const struct window* on, int way) {
  ++stamp;
  fill(buffer);
  if (way == FENCE) {
    MPI_Win_fence(0, on->win);
    put(on);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, on->win);
  } else if (way == WAIT || way == TEST) {
    put_in_general_epoch(on, way == TEST);
  } else if (way == LOCK) {
    if (rank == ORIGIN) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on->win);
      put(on);
      MPI_Win_flush_local(TARGET, on->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == TARGET) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on->win);
    MPI_Win_unlock(TARGET, on->win);
  } else {
    put_and_signal(on, way == FLAG);
  }
  CHECK(rank != TARGET || filled(on->base));
  MPI_Barrier(MPI_COMM_WORLD);
}

/* A get is a NIC's write too, at the origin. */
static void origin_learns(const struct window* on, int by_request) {
  ++stamp;
  if (rank == TARGET) fill(on->base);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == ORIGIN) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, on->win);
    MPI_Rget(buffer, WORDS, MPI_LONG, TARGET, on->at[TARGET], WORDS, MPI_LONG, on->win, &request);
    by_request ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Win_flush_local(TARGET, on->win);
    CHECK(filled(buffer));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock(TARGET, on->win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  enter_gpu(argc > 1 ? atoi(argv[1]) : 0);
  buffer = allocate_kind(DEVICE, WORDS * sizeof(long));
  for (int flavor = CREATE; flavor < SHARED; ++flavor) {
    struct window on = open_window_of_kind(flavor, WORDS * sizeof(long), DEVICE);
    for (int way = 0; way < WAYS; ++way) target_learns(&on, way);
    origin_learns(&on, 0);
    origin_learns(&on, 1);
    close_window(&on);
  }
  free_kind(DEVICE, buffer);
  return finish_test();
}
