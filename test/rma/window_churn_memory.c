/* 2 ranks. MPI_Win_free releases the window: creating and freeing in a loop needs bounded memory. */
#include <mpi.h>
#include <stdio.h>
#include <sys/resource.h>

enum { WARM_UP = 100, ROUNDS = 600, ALLOWED_KIB = 1024 };

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  static _Alignas(4096) int cell;
  long before = 0;
  for (int i = 0; i < WARM_UP + ROUNDS; i++) {
    MPI_Win win;
    if (i == WARM_UP) before = peak_kib();
    MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&i, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    bad += cell != i;
    MPI_Win_free(&win);
  }
  long grown = peak_kib() - before;
  if (grown > ALLOWED_KIB) bad++, fprintf(stderr, "rank %d grew by %ld KiB\n", rank, grown);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
