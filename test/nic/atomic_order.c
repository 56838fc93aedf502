/* atomic_order writes|mixed [ORDERING], on 2 ranks. Rank 0 aims a run of accumulates at one word of rank 1's,
 * with no flush between them: writes alone, or each followed by a read. ORDERING is the value of
 * accumulate_ordering. */
#include "../rma/test.h"

enum { RUN = 32 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const int mixed = strcmp(argv[1], "mixed") == 0;
  struct window on = open_window(ALLOCATE, sizeof(long));
  if (argc > 2) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", argv[2]);
    MPI_Win_set_info(on.win, info);
    MPI_Info_free(&info);
  }
  MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
  long values[RUN], seen[RUN];
  for (int i = 0; rank == 0 && i < RUN; ++i) {
    values[i] = i + 1;
    MPI_Accumulate(&values[i], 1, MPI_LONG, 1, 0, 1, MPI_LONG, argc > 2 ? MPI_MAX : MPI_REPLACE, on.win);
    if (mixed) MPI_Fetch_and_op(NULL, &seen[i], MPI_LONG, 1, 0, MPI_NO_OP, on.win);
  }
  MPI_Win_flush_all(on.win);
  meet(on.win);
  for (int i = 0; rank == 0 && mixed && argc == 2 && i < RUN; ++i) CHECK(seen[i] == values[i]);
  if (rank == 1) CHECK(*(long*)on.base == RUN);
  MPI_Win_unlock_all(on.win);
  close_window(&on);
  return finish_test();
}
