/* 2 ranks. MPI_Win_post and MPI_Win_start accept the empty group, as at the ends of an open chain. */
#include "test.h"

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int *cell, left = rank - 1, right = rank + 1;
  MPI_Group world, from = MPI_GROUP_EMPTY, to = MPI_GROUP_EMPTY;
  MPI_Win win;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  if (left >= 0) MPI_Group_incl(world, 1, &left, &from);
  if (right < ranks) MPI_Group_incl(world, 1, &right, &to);
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
  for (int step = 1; step <= 20; step++) {
    int closed = 0;
    *cell = 0;
    MPI_Win_post(from, 0, win);
    MPI_Win_start(to, 0, win);
    if (right < ranks) MPI_Put(&step, 1, MPI_INT, right, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    if (step % 2)
      MPI_Win_wait(win);
    else
      while (!closed) MPI_Win_test(win, &closed);
    CHECK(*cell == (left >= 0 ? step : 0));
  }
  MPI_Win_free(&win);
  if (left >= 0) MPI_Group_free(&from);
  if (right < ranks) MPI_Group_free(&to);
  MPI_Group_free(&world);
  return finish_test();
}
