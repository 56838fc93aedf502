/* 2 ranks, 2.1 GiB of memory each. Window sizes, displacements and the bytes of one transfer may
 * exceed what an int holds. */
#include <stdint.h>

#include "test.h"

enum { WORDS = (1 << 28) + 4096, STRIDE = 65537 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  MPI_Aint bytes = (MPI_Aint)WORDS * sizeof(int64_t);
  int64_t *words = aligned_alloc(4096, bytes), last = 0;
  MPI_Win win;
  if (!words) MPI_Abort(MPI_COMM_WORLD, 2);
  for (int i = WORDS - 1; i >= 0; i -= STRIDE) words[i] = rank == 0 ? i : -1;
  MPI_Win_create(words, rank == 0 ? bytes : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_fence(0, win);
  if (rank == 1) {
    MPI_Get(words, WORDS, MPI_INT64_T, 0, 0, WORDS, MPI_INT64_T, win);
    MPI_Get(&last, 1, MPI_INT64_T, 0, bytes - sizeof last, 1, MPI_INT64_T, win);
  }
  MPI_Win_fence(0, win);
  if (rank == 1) {
    CHECK(last == WORDS - 1);
    for (int i = WORDS - 1; i >= 0; i -= STRIDE) CHECK(words[i] == i);
  }
  MPI_Win_free(&win);
  free(words);
  return finish_test();
}
