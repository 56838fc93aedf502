/* A window over a job and the one that it spawned, whose ranks in MPI_COMM_WORLD repeat.
 * With an argument it only spawns, to find out whether the host can. */
#include "test.h"

static void spawn(char** argv, MPI_Comm* children) {
  char* command = argv[0];
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
#ifndef OPEN_MPI /* Which ignores this key. */
  command = strrchr(argv[0], '/');
  *command++ = '\0';
  MPI_Info_set(info, "path", argv[0]);
#endif
  MPI_Comm_spawn(command, argv + 1, 2, info, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE);
  MPI_Info_free(&info);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_get_parent(&other);
  const int spawned = other != MPI_COMM_NULL;
  if (!spawned) spawn(argv, &other);
  if (argc > 1) {
    MPI_Comm_disconnect(&other);
    return finish_test();
  }
  MPI_Intercomm_merge(other, spawned, &both);

  int size = 0;
  int* sum = NULL;
  const int one = 1;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Comm_size(both, &size);
  MPI_Win_allocate(sizeof *sum, sizeof *sum, MPI_INFO_NULL, both, &sum, &win);
  *sum = 0;
  MPI_Win_fence(0, win);
  for (int target = 0; target < size; ++target)
    MPI_Accumulate(&one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win);
  MPI_Win_fence(0, win);
  CHECK(*sum == size && served_by_transom(win));
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, both);
  MPI_Comm_free(&both);
  MPI_Comm_disconnect(&other);
  /* The parents speak for both jobs, since a launcher may merge two lines into one. */
  if (!spawned) return finish_test();
  MPI_Finalize();
  return failures != 0;
}
