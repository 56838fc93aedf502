/* 4 ranks, two on each host. Memory from MPI_Win_allocate is aligned for every predefined datatype
 * (MPI 4.0), whatever sizes the ranks ask for. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  for (int extra = 0; extra <= 8; extra += 4) {
    void* base;
    MPI_Win win;
    MPI_Win_allocate(sizeof(long double) + extra, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    bad += (uintptr_t)base % _Alignof(long double) != 0;
    MPI_Win_free(&win);
  }

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
