/* 2 ranks of one host. Large puts and gets on a target that waits in MPI, and so takes a share of each copy.
 * Every byte is checked as soon as the flush has returned, and those beside it too. */
#include "counters.h"

enum { ORIGIN, TARGET, MARGIN = 61, LARGEST = (9 << 20) + 5, ROUNDS = 12 };

static void copy_back_and_forth(const struct window* on, int bytes, char* buffer) {
  const int all = bytes + 2 * MARGIN;
  for (int round = 1; round <= ROUNDS; ++round) {
    memset(buffer, 0, all);
    MPI_Put(buffer, all, MPI_CHAR, TARGET, on->at[TARGET], all, MPI_CHAR, on->win);
    MPI_Win_flush(TARGET, on->win);
    for (int i = 0; i < bytes; ++i) buffer[i] = (char)(i % 251 + round);
    MPI_Put(buffer, bytes, MPI_CHAR, TARGET, on->at[TARGET] + MARGIN, bytes, MPI_CHAR, on->win);
    MPI_Win_flush_local(TARGET, on->win);
    memset(buffer, 'x', all + 1);
    MPI_Win_flush(TARGET, on->win);

    MPI_Get(buffer, all, MPI_CHAR, TARGET, on->at[TARGET], all, MPI_CHAR, on->win);
    MPI_Win_flush_local(TARGET, on->win);
    int right = buffer[all] == 'x' && holds_only(buffer + MARGIN + bytes, MARGIN, 0);
    for (int i = bytes - 1; i >= 0; --i) right &= buffer[MARGIN + i] == (char)(i % 251 + round);
    CHECK(right && holds_only(buffer, MARGIN, 0));
  }
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const char* names[] = {"create", "allocate", "dynamic", "shared"};
  int flavor = CREATE;
  while (flavor < SHARED && strcmp(argv[1], names[flavor]) != 0) ++flavor;
  char* buffer = malloc(LARGEST + 2 * MARGIN + 1);
  struct window on = open_window(flavor, LARGEST + 2 * MARGIN);
  struct counter helped = start_counter("osc_transom_helped_bytes");
  /* On a busy machine it may be long before both ranks run at once. */
  long bytes = 0;
  for (int pass = 0; pass < 100 && bytes == 0; ++pass) {
    if (rank == ORIGIN) {
      const int sizes[] = {64 << 10, (512 << 10) + 1, (4 << 20) - MARGIN, LARGEST};
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, on.win);
      for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) copy_back_and_forth(&on, sizes[i], buffer);
      MPI_Win_unlock(TARGET, on.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    bytes = counted(helped);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  }
  stop_counter(&helped);
  close_window(&on);
  free(buffer);
  return finish_test();
}
