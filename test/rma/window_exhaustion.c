/* 2 ranks. Running out of windows is an error for the communicator's handler, not a crash;
 * the windows already made keep working (a quality the standard advises, not one it guarantees). */
#include "test.h"

enum { WANTED = 2200, AT_LEAST = 1000 };
static MPI_Win win[WANTED];
static int* cell[WANTED];

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int made = 0;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  while (made < WANTED && MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD,
                                           &cell[made], &win[made]) == MPI_SUCCESS)
    made++;
  if (made < WANTED) fprintf(stderr, "rank %d ran out after %d windows\n", rank, made);
  CHECK(made >= AT_LEAST);
  for (int i = 0; i < made; i += 100) {
    MPI_Win_fence(0, win[i]);
    MPI_Put(&i, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win[i]);
    MPI_Win_fence(0, win[i]);
    CHECK(*cell[i] == i);
  }
  while (made) MPI_Win_free(&win[--made]);
  return finish_test();
}
