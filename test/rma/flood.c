/* Ranks that flood each other, with no flush, finish in bounded memory. */
#include "test.h"

enum { WORDS = 1024, OPERATIONS = 600 * WORDS, ALLOWED_KIB = 16 << 10 };

static long got[OPERATIONS];

static void flood(const struct window* on, int operations) {
  static const long one = 1;
  MPI_Win_lock_all(0, on->win);
  for (int i = 0; i < operations; ++i) {
    const int target = (rank + 1 + i / WORDS % (ranks - 1)) % ranks;
    MPI_Accumulate(&one, 1, MPI_LONG, target, i % WORDS * sizeof(long), 1, MPI_LONG, MPI_SUM, on->win);
    MPI_Get(&got[i], 1, MPI_LONG, target, (WORDS + i % WORDS) * sizeof(long), 1, MPI_LONG, on->win);
  }
  MPI_Win_unlock_all(on->win);
  meet(on->win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const int operations = transfers_are_slow() ? 12 * WORDS : OPERATIONS;
  struct window on = open_window(CREATE, 2 * sizeof(long[WORDS]));
  long* memory = on.base;
  for (int i = 0; i < WORDS; ++i) memory[WORDS + i] = i;
  memset(got, 0xff, sizeof got);
  meet(on.win);
  flood(&on, (ranks - 1) * WORDS); /* Makes the connections. */
  const long before = peak_kib();
  flood(&on, operations);
  CHECK(SANITIZED || peak_kib() - before < ALLOWED_KIB);

  int wrong = 0;
  for (int i = 0; i < operations; ++i) wrong += got[i] != i % WORDS;
  for (int i = 0; i < WORDS; ++i) wrong += memory[i] != ranks - 1 + operations / WORDS;
  CHECK(wrong == 0);
  close_window(&on);
  return finish_test();
}
