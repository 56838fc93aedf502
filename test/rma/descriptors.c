/* descriptors SPARE. Creates the first window with only SPARE file descriptors left. That must work, or
 * fail on all ranks; and with descriptors again, a window must work. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "test.h"

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Barrier(MPI_COMM_WORLD); /* The host makes its connections. */
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, limit.rlim_max});
  int taken[256];
  int count = 0;
  while (rank == 1 && (taken[count] = open("/dev/null", O_RDONLY)) >= 0) ++count;
  for (int spare = atoi(argv[1]); spare > 0 && count > 0; --spare) close(taken[--count]);

  MPI_Win win = MPI_WIN_NULL;
  void* base = NULL;
  int created = MPI_Win_allocate(1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win) == MPI_SUCCESS;
  while (count > 0) close(taken[--count]);
  MPI_Allreduce(MPI_IN_PLACE, &created, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(created == 0 || created == ranks);
  if (created == 0)
    CHECK(MPI_Win_allocate(1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win) == MPI_SUCCESS);

  MPI_Win_fence(0, win);
  MPI_Put(&rank, 1, MPI_INT, 1 - rank, (1 << 20) - sizeof rank, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  CHECK(((int*)base)[(1 << 18) - 1] == 1 - rank);
  MPI_Win_free(&win);
  return finish_test();
}
