/* For 2 ranks on one node: uses every way in which they share memory. */
#ifndef TRANSOM_TEST_LOCAL_PEERS_H
#define TRANSOM_TEST_LOCAL_PEERS_H

#include "../rma/test.h"

static inline void exchange_bytes(const struct window* on, int bytes, char value) {
  char* data = memset(malloc(bytes), value, bytes);
  MPI_Win_fence(0, on->win);
  MPI_Put(data, bytes, MPI_CHAR, 1 - rank, on->at[1 - rank], bytes, MPI_CHAR, on->win);
  MPI_Win_fence(0, on->win);
  CHECK(holds_only(on->base, bytes, value));
  memset(data, 0, bytes);
  MPI_Get(data, bytes, MPI_CHAR, 1 - rank, on->at[1 - rank], bytes, MPI_CHAR, on->win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, on->win);
  CHECK(holds_only(data, bytes, value));
  free(data);
}

static inline void use_flavor(int flavor, int bytes) {
  struct window on = open_window(flavor, bytes);
  exchange_bytes(&on, bytes, (char)(flavor + 1));
  if (flavor == SHARED) {
    MPI_Aint size = 0;
    int unit = 0;
    char* first = NULL;
    MPI_Win_shared_query(on.win, MPI_PROC_NULL, &size, &unit, &first);
    CHECK(first + (MPI_Aint)rank * bytes == on.base);
    memset(on.base, 10 + rank, bytes);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win);
    CHECK(holds_only(first, bytes, 10) && holds_only(first + bytes, bytes, 11));
  }
  close_window(&on);
}

static inline void use_all_flavors(void) {
  for (int flavor = CREATE; flavor <= SHARED; ++flavor) {
    use_flavor(flavor, 8);
    use_flavor(flavor, 3 << 20);
  }
}

#endif
