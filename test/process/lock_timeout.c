/* 3 ranks, with TRANSOM_SYNC_TIMEOUT set. Rank 2 keeps the lock on rank 1 until rank 0, and rank 1 itself,
 * have timed out waiting for it. That is the holder's fault, so both can use rank 1 afterwards. */
#include "../rma/test.h"
#include "transom.h"

enum { TARGET = 1, HOLDER = 2 };

static struct window on;

static int add(int value) {
  return MPI_Accumulate(&value, 1, MPI_INT, TARGET, 0, 1, MPI_INT, MPI_SUM, on.win);
}

static int timed_out(int code) { return transom_failure_of(code) == TRANSOM_TIMEOUT; }

/* Where the lock call returns at once, the request is asked only when the epoch is over. */
static void try_in_vain(void) {
  const int code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on.win);
  if (timed_out(code)) return;
  int seen = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  CHECK(code == MPI_SUCCESS && add(100) == MPI_SUCCESS);
  CHECK(MPI_Rget(&seen, 1, MPI_INT, TARGET, sizeof(int), 1, MPI_INT, on.win, &request) == MPI_SUCCESS);
  CHECK(timed_out(MPI_Win_unlock(TARGET, on.win)));
  CHECK(timed_out(MPI_Wait(&request, MPI_STATUS_IGNORE)) && seen == -1);
}

/* In turn, since a rank that is merely slow would cause another timeout. */
static void add_in_turn(void) {
  for (int turn = 0; turn < ranks; ++turn) {
    if (turn == rank) {
      CHECK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on.win) == MPI_SUCCESS && add(1) == MPI_SUCCESS);
      CHECK(MPI_Win_unlock(TARGET, on.win) == MPI_SUCCESS);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  on = open_window(CREATE, 2 * sizeof(int));
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  if (rank == HOLDER) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on.win);
    MPI_Win_flush(TARGET, on.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != HOLDER) try_in_vain();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == HOLDER) CHECK(MPI_Win_unlock(TARGET, on.win) == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);

  CHECK(MPI_Win_fence(0, on.win) == MPI_SUCCESS && add(10) == MPI_SUCCESS);
  CHECK(MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win) == MPI_SUCCESS);
  add_in_turn();
  CHECK(MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win) == MPI_SUCCESS);
  CHECK(rank != TARGET || *(int*)on.base == 11 * ranks);
  close_window(&on);
  return finish_test();
}
