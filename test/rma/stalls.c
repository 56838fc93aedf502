/* 6 ranks, with a short TRANSOM_WARN_AFTER. Waits that last long, and then end well, for the runner to
 * check what was reported. Each has a window named after it. */
#define _GNU_SOURCE
#include <stdint.h>
#include <unistd.h>

#include "test.h"

enum { DELAY_MS = 1500 };

static struct window named(const char* name) {
  struct window on = open_window(CREATE, 8);
  MPI_Win_set_name(on.win, name);
  return on;
}

static void add_one(int lock_type, int target, MPI_Win win, long hold_ms) {
  const int64_t one = 1;
  MPI_Win_lock(lock_type, target, 0, win);
  MPI_Accumulate(&one, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, MPI_SUM, win);
  MPI_Win_flush(target, win);
  if (hold_ms != 0) {
    MPI_Barrier(MPI_COMM_WORLD);
    pause_ms(hold_ms);
  }
  MPI_Win_unlock(target, win);
}

static void late_fence(void) {
  struct window on = named("fence");
  if (rank == 1 || rank == 2 || rank == 4) pause_ms(DELAY_MS);
  if (rank == 0) signal_self_after(SIGURG, DELAY_MS / 2);
  MPI_Win_fence(0, on.win);
  close_window(&on);
}

static void held_lock(void) {
  struct window on = named("lock");
  if (rank != 3) MPI_Barrier(MPI_COMM_WORLD);
  add_one(MPI_LOCK_EXCLUSIVE, 1, on.win, rank == 3 ? DELAY_MS : 0);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(rank != 1 || *(int64_t*)on.base == ranks);
  close_window(&on);
}

static void late_post_and_complete(void) {
  struct window on = named("pscw");
  MPI_Group other = group_of(rank ^ 1);
  if (rank == 1 || rank == 2) pause_ms(DELAY_MS);
  if (rank % 2 == 1) {
    MPI_Win_post(other, 0, on.win);
    MPI_Win_wait(on.win);
  } else {
    MPI_Win_start(other, 0, on.win);
    MPI_Win_complete(on.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Group_free(&other);
  close_window(&on);
}

static void paused_target(void) {
  const int pid = pid_of(1);
  struct window on = named("pause");
  pause_ms(100);
  if (rank == 1) {
    signal_self_after(SIGCONT, 2L * DELAY_MS);
    raise(SIGSTOP);
  }
  if (rank == 0) await_halt(pid);
  pause_ms(300);
  if (rank == 0) add_one(MPI_LOCK_SHARED, 1, on.win, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(rank != 1 || *(int64_t*)on.base == 1);
  close_window(&on);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  late_fence();
  held_lock();
  late_post_and_complete();
  paused_target();
  return finish_test();
}
