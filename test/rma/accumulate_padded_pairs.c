/* 2 ranks. MPI_MAXLOC accumulates work on the pair types whose extent exceeds their size. */
#include "test.h"

enum { N = 40 };
typedef struct {
  short value;
  int owner;
} Short;
typedef struct {
  double value;
  int owner;
} Double;
typedef struct {
  Short s[N];
  Double d[N];
} Table;

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  Table *best, bid;
  MPI_Win win;
  MPI_Win_allocate(sizeof *best, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &best, &win);
  for (int i = 0; i < N; i++) {
    best->s[i] = (Short){-1, -1};
    best->d[i] = (Double){-1, -1};
    bid.s[i] = (Short){i % ranks == rank ? 100 + i : i, rank};
    bid.d[i] = (Double){bid.s[i].value, rank};
  }
  MPI_Win_fence(0, win);
  for (int to = 0; to < ranks; to++) {
    MPI_Aint doubles = (char*)bid.d - (char*)&bid;
    MPI_Accumulate(bid.s, N, MPI_SHORT_INT, to, 0, N, MPI_SHORT_INT, MPI_MAXLOC, win);
    MPI_Accumulate(bid.d, N, MPI_DOUBLE_INT, to, doubles, N, MPI_DOUBLE_INT, MPI_MAXLOC, win);
  }
  MPI_Win_fence(0, win);
  for (int i = 0; i < N; i++) {
    CHECK(best->s[i].value == 100 + i && best->s[i].owner == i % ranks);
    CHECK(best->d[i].value == 100 + i && best->d[i].owner == i % ranks);
  }
  MPI_Win_free(&win);
  return finish_test();
}
