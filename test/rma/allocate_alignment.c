/* 4 ranks, two on each host. Memory from MPI_Win_allocate is aligned for every predefined datatype
 * (MPI 4.0), whatever sizes the ranks ask for. */
#include <stdint.h>

#include "test.h"

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  for (int extra = 0; extra <= 8; extra += 4) {
    void* base;
    MPI_Win win;
    MPI_Win_allocate(sizeof(long double) + extra, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    CHECK((uintptr_t)base % _Alignof(long double) == 0);
    MPI_Win_free(&win);
  }
  return finish_test();
}
