/* 2 ranks. A dynamic window holds many disjoint regions, which may share pages and be detached and
 * replaced in any order. */
#include "test.h"

enum { REGIONS = 300 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  long *region[REGIONS], value[REGIONS];
  MPI_Aint mine[REGIONS], theirs[REGIONS];
  int peer = rank ^ 1;
  MPI_Win win;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < REGIONS; i++) {
      value[i] = 1000 * round + i;
      if (round && i % 2 != round % 2) continue;
      if (round) MPI_Win_detach(win, region[i]), free(region[i]);
      int longs = 1 + (i + round) % 9 * 100;
      region[i] = calloc(longs, sizeof(long));
      MPI_Win_attach(win, region[i], longs * sizeof(long));
      MPI_Get_address(region[i], &mine[i]);
    }
    MPI_Sendrecv(mine, REGIONS, MPI_AINT, peer, 0, theirs, REGIONS, MPI_AINT, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    for (int i = 0; i < REGIONS; i++) MPI_Put(&value[i], 1, MPI_LONG, peer, theirs[i], 1, MPI_LONG, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    for (int i = 0; i < REGIONS; i++) CHECK(*region[i] == value[i]);
  }
  for (int i = 0; i < REGIONS; i++) MPI_Win_detach(win, region[i]), free(region[i]);
  MPI_Win_free(&win);
  return finish_test();
}
