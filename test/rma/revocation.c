/* 2 ranks. Rank 0 keeps writing large blocks to attached memory that rank 1 takes away under it. Once
 * MPI_Win_detach has returned, no byte may land there; nor after MPI_Win_free. */
#include "test.h"

enum { BYTES = 8 << 20, ROUNDS = 6, MARK = 0x77 };

static void detach_under_fire(const struct window* on, const char* ones, int round) {
  if (rank == 0) {
    int code = MPI_SUCCESS;
    while (code == MPI_SUCCESS) {
      code = MPI_Put(ones, BYTES, MPI_CHAR, 1, on->at[1], BYTES, MPI_CHAR, on->win);
      if (code == MPI_SUCCESS) code = MPI_Win_flush(1, on->win);
    }
    CHECK(class_of(code) == MPI_ERR_RMA_RANGE);
    MPI_Win_flush(1, on->win);
  } else {
    while (!has_landed((char*)on->base + (size_t)round * (BYTES / ROUNDS), ones, 1)) MPI_Win_sync(on->win);
    CHECK(MPI_Win_detach(on->win, on->base) == MPI_SUCCESS);
    memset(on->base, MARK, BYTES);
  }
  meet(on->win);
  if (rank == 1) {
    CHECK(holds_only(on->base, BYTES, MARK));
    MPI_Win_attach(on->win, on->base, BYTES);
  }
  meet(on->win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  char* ones = memset(malloc(BYTES), 1, BYTES);
  struct window on = open_window(DYNAMIC, BYTES);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, on.win);
  for (int round = 0; round < ROUNDS; ++round) detach_under_fire(&on, ones, round);
  MPI_Win_unlock_all(on.win);
  close_window(&on);

  on = open_window(CREATE, BYTES);
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, on.win);
    MPI_Put(ones, BYTES, MPI_CHAR, 1, 0, BYTES, MPI_CHAR, on.win);
    MPI_Win_unlock(1, on.win);
  }
  MPI_Win_free(&on.win);
  if (rank == 1) CHECK(holds_only(on.base, BYTES, 1));
  memset(on.base, MARK, BYTES);
  pause_ms(50);
  CHECK(holds_only(on.base, BYTES, MARK));
  free(on.base);
  free(ones);
  return finish_test();
}
