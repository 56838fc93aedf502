/* freed_requests [MIB], on 2 ranks. Requests that are freed instead of waited for do not pile up, with
 * flushes or without. */
#include "../rma/test.h"

enum { GETS = 200000 };

static long allowed_mib = 16;

static void get_and_free(MPI_Win win, int per_flush) {
  static char seen[GETS];
  memset(seen, 0, sizeof seen);
  const long before = peak_kib();
  MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
  for (int i = 0; i < GETS; ++i) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(&seen[i], 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, win, &request);
    MPI_Request_free(&request);
    if ((i + 1) % per_flush == 0) MPI_Win_flush(1, win);
  }
  MPI_Win_unlock(1, win);
  CHECK(holds_only(seen, GETS, 7));
  CHECK(SANITIZED || peak_kib() - before < allowed_mib * 1024);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  if (argc > 1) allowed_mib = atol(argv[1]);
  struct window on = open_window(CREATE, 1);
  *(char*)on.base = 7;
  MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win);
  if (rank == 0) {
    get_and_free(on.win, 1000);
    get_and_free(on.win, GETS);
  }
  close_window(&on);
  return finish_test();
}
