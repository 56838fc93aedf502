/* 2 ranks. What is complete locally is not overtaken by a later put or get that takes another route.
 * MPI does not promise this, but a blocking accumulate of ARMCI-MPI is just that. */
#include "test.h"

enum { ORIGIN, TARGET, WORDS = 1 << 14, ROUNDS = 10 };
enum way { FLUSH_LOCAL, FLUSH_LOCAL_ALL, REQUEST, LATE_REQUEST, WAYS };

static long ones[WORDS], zeros[WORDS], seen[WORDS], spare;

static void add_ones(const struct window* on, int words, enum way way) {
  const MPI_Aint at = on->at[TARGET];
  if (way >= REQUEST) {
    MPI_Request request = MPI_REQUEST_NULL;
    /* An unanswered get keeps the request from being complete at once. */
    if (way == LATE_REQUEST) MPI_Get(&spare, 1, MPI_LONG, TARGET, at + sizeof seen, 1, MPI_LONG, on->win);
    MPI_Raccumulate(ones, words, MPI_LONG, TARGET, at, words, MPI_LONG, MPI_SUM, on->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return;
  }
  MPI_Accumulate(ones, words, MPI_LONG, TARGET, at, words, MPI_LONG, MPI_SUM, on->win);
  way == FLUSH_LOCAL ? MPI_Win_flush_local(TARGET, on->win) : MPI_Win_flush_local_all(on->win);
}

static void expect(const struct window* on, int words, long value) {
  MPI_Get(seen, WORDS, MPI_LONG, TARGET, on->at[TARGET], WORDS, MPI_LONG, on->win);
  MPI_Win_flush(TARGET, on->win);
  CHECK(seen[0] == value && seen[words - 1] == value);
}

static void add_and_clear(const struct window* on, int words, enum way way) {
  add_ones(on, words, way);
  expect(on, words, 1);
  add_ones(on, words, way);
  MPI_Put(zeros, WORDS, MPI_LONG, TARGET, on->at[TARGET], WORDS, MPI_LONG, on->win);
  MPI_Win_flush(TARGET, on->win);
  expect(on, words, 0);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  for (int i = 0; i < WORDS; ++i) ones[i] = 1;
  for (int flavor = 0, all = flavors(); flavor < all; ++flavor) {
    struct window on = open_window(flavor, sizeof seen + sizeof spare);
    MPI_Win_lock_all(0, on.win);
    for (int round = 0; rank == ORIGIN && round < ROUNDS * WAYS; ++round) {
      add_and_clear(&on, 1, round % WAYS);
      add_and_clear(&on, WORDS, round % WAYS);
    }
    MPI_Win_unlock_all(on.win);
    close_window(&on);
  }
  return finish_test();
}
