/* What the benchmarks have in common. */
#ifndef TRANSOM_BENCH_H
#define TRANSOM_BENCH_H

#include <mpi.h>
#include <stdio.h>

static int rank;

static inline void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d: wrong data: %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/* For qsort, of doubles. */
static inline int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/* Says who serves the window. */
static inline void print_engine(MPI_Win win) {
  char provider[256];
  int found;
  MPI_Info info;
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, "transom_provider", sizeof provider - 1, provider, &found);
  MPI_Info_free(&info);
  if (rank == 0) printf("engine=%s%s\n", found ? "transom:" : "host", found ? provider : "");
}

#endif
