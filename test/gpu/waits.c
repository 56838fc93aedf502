/* 2 ranks, with a stand-in driver. Each wait for a GPU is reported, and ends.
 *
 * Usage: waits slow|stuck
 * slow, with TRANSOM_PEER_TIMEOUT=2s: a target whose GPU takes longer than that for a copy is not taken for
 * stopped. stuck, with TRANSOM_GPU_TIMEOUT=500ms: what takes three times as long fails, and all works again
 * afterwards. */
#include <unistd.h>

#include "../rma/test.h"
#include "stand_in/hooks.h"

enum { ORIGIN, TARGET, STUCK_MS = 1500 };

/* The first error of an accumulate of `*operand`, or success. */
static int accumulate(const long* operand, MPI_Op op, MPI_Win win) {
  int code = MPI_SUCCESS;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == ORIGIN) {
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win);
    const int issued = MPI_Accumulate(operand, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, op, win);
    const int unlocked = MPI_Win_unlock(TARGET, win);
    code = issued != MPI_SUCCESS ? issued : unlocked;
  }
  MPI_Bcast(&code, 1, MPI_INT, ORIGIN, MPI_COMM_WORLD);
  return class_of(code);
}

static void get_stuck(const long* operand, const struct window* on) {
  const long zero = 0;
  for (int stuck_rank = ORIGIN; stuck_rank <= TARGET; ++stuck_rank) {
    if (rank == stuck_rank) STAND_IN(delay_copy)(STUCK_MS);
    CHECK(accumulate(stuck_rank == ORIGIN ? operand : &zero, MPI_REPLACE, on->win) == MPI_ERR_OTHER);
    /* At once, since the queue is still stuck. The late copy must not carry this one's data. */
    CHECK(accumulate(operand, MPI_REPLACE, on->win) == MPI_ERR_OTHER);
    usleep(1000 * (STUCK_MS - 400));
  }

  void* base = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Info info = info_for_kind(DEVICE);
  if (rank == TARGET) STAND_IN(occupy)(on->base, STUCK_MS);
  CHECK(MPI_Win_allocate(8, 1, info, MPI_COMM_WORLD, &base, &win) != MPI_SUCCESS);
  MPI_Info_free(&info);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  enter_gpu(rank);
  struct window on = open_window_of_kind(CREATE, sizeof(long), DEVICE);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  long value = 7;
  long* operand = allocate_kind(DEVICE, sizeof value);
  copy_kind(DEVICE, operand, &value, sizeof value);

  if (argc > 1 && strcmp(argv[1], "stuck") == 0) {
    get_stuck(operand, &on);
  } else if (rank == TARGET) {
    STAND_IN(delay_copy)(3500);
  }
  CHECK(accumulate(operand, MPI_SUM, on.win) == MPI_SUCCESS);
  copy_kind(DEVICE, &value, on.base, sizeof value);
  CHECK(value == 7L * rank);
  free_kind(DEVICE, operand);
  close_window(&on);
  return finish_test();
}
