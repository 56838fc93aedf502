/* 2 ranks. MPI_Win_post and MPI_Win_start accept the empty group, as at the ends of an open chain. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int *cell, left = rank - 1, right = rank + 1;
  MPI_Group world, from = MPI_GROUP_EMPTY, to = MPI_GROUP_EMPTY;
  MPI_Win win;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  if (left >= 0) MPI_Group_incl(world, 1, &left, &from);
  if (right < size) MPI_Group_incl(world, 1, &right, &to);
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
  for (int step = 1; step <= 20; step++) {
    int closed = 0;
    *cell = 0;
    MPI_Win_post(from, 0, win);
    MPI_Win_start(to, 0, win);
    if (right < size) MPI_Put(&step, 1, MPI_INT, right, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    if (step % 2)
      MPI_Win_wait(win);
    else
      while (!closed) MPI_Win_test(win, &closed);
    bad += *cell != (left >= 0 ? step : 0);
  }
  MPI_Win_free(&win);
  if (left >= 0) MPI_Group_free(&from);
  if (right < size) MPI_Group_free(&to);
  MPI_Group_free(&world);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
