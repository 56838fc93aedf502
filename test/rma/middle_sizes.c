/* 2 ranks of one host. Puts and gets of 16 KiB on a created window go by cross-memory attach while the target
 * is outside MPI, and in frames while it waits. */
#include "counters.h"

enum { ORIGIN, TARGET, BYTES = 16 << 10, ROUNDS = 100 };

static void copy_back_and_forth(const struct window* on) {
  static char buffer[BYTES];
  for (int round = 1; round <= ROUNDS; ++round) {
    memset(buffer, round, BYTES);
    MPI_Put(buffer, BYTES, MPI_CHAR, TARGET, on->at[TARGET], BYTES, MPI_CHAR, on->win);
    MPI_Win_flush_local(TARGET, on->win);
    memset(buffer, 0, BYTES);
    MPI_Win_flush(TARGET, on->win);
    MPI_Get(buffer, BYTES, MPI_CHAR, TARGET, on->at[TARGET], BYTES, MPI_CHAR, on->win);
    MPI_Win_flush_local(TARGET, on->win);
    CHECK(holds_only(buffer, BYTES, (char)round));
  }
}

/* The target's first flag says that it has left MPI, and the second that it may come back. */
static void target_is_outside_mpi(const struct window* on, struct counter frames) {
  int* flags = (int*)((char*)on->base + BYTES);
  int flag = 0;
  if (rank == TARGET) {
    __atomic_store_n(&flags[0], 1, __ATOMIC_RELEASE);
    while (__atomic_load_n(&flags[1], __ATOMIC_ACQUIRE) == 0) pause_ms(1);
    return;
  }
  while (flag == 0) {
    MPI_Fetch_and_op(NULL, &flag, MPI_INT, TARGET, on->at[TARGET] + BYTES, MPI_NO_OP, on->win);
    MPI_Win_flush(TARGET, on->win);
  }
  pause_ms(1);
  reset_counter(&frames);
  copy_back_and_forth(on);
  CHECK(counted(frames) == 0);
  MPI_Put(&flag, 1, MPI_INT, TARGET, on->at[TARGET] + BYTES + sizeof flag, 1, MPI_INT, on->win);
  MPI_Win_flush(TARGET, on->win);
}

/* On a busy machine it may be long before both ranks run at once. */
static void target_waits(const struct window* on, struct counter frames) {
  reset_counter(&frames);
  const double end = MPI_Wtime() + 20;
  double quickest = 1;
  if (rank == TARGET) return;
  while (counted(frames) < ROUNDS && MPI_Wtime() < end) {
    const double start = MPI_Wtime();
    copy_back_and_forth(on);
    if (MPI_Wtime() - start < quickest) quickest = MPI_Wtime() - start;
  }
  /* On a machine too slow for WaitingGuess::kStreamGap, as under a sanitizer, there are no streams. */
  CHECK(counted(frames) >= ROUNDS || quickest / ROUNDS > 40e-6);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(CREATE, BYTES + 2 * sizeof(int));
  struct counter frames = start_counter("osc_transom_frame_ops");
  MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
  target_is_outside_mpi(&on, frames);
  target_waits(&on, frames);
  MPI_Win_unlock_all(on.win);
  MPI_Win_fence(0, on.win); /* The target waits here. */
  stop_counter(&frames);
  close_window(&on);
  return finish_test();
}
