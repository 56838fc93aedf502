/* 2 ranks. Windows work as ever in an exit handler that was registered before MPI_Init, as the destructor of
 * a global object is. */
#include <malloc.h>
#include <unistd.h>

#include "../rma/test.h"

static struct window on;

static void use_hints(void) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "accumulate_ordering", "none");
  MPI_Win_set_info(on.win, info);
  MPI_Info_free(&info);
  CHECK(served_by_transom(on.win));
}

static void exchange(int value) {
  const int other = 1 - rank;
  MPI_Group group = group_of(other);
  MPI_Win_post(group, 0, on.win);
  MPI_Win_start(group, 0, on.win);
  MPI_Put(&value, 1, MPI_INT, other, 0, 1, MPI_INT, on.win);
  MPI_Win_complete(on.win);
  MPI_Win_wait(on.win);
  CHECK(*(int*)on.base == value);
  MPI_Group_free(&group);
}

/* Only a progress thread can serve the target, which makes no call. */
static void reach_sleeper(int value) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    pause_ms(50);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, on.win);
    MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, on.win);
    MPI_Win_unlock(1, on.win);
  }
  while (rank == 1 && !has_landed(on.base, &value, sizeof value)) pause_ms(1);
}

static void finish(void) {
  use_hints();
  exchange(2);
  reach_sleeper(3);
  close_window(&on);
  on = open_window(ALLOCATE, sizeof(int));
  exchange(4);
  close_window(&on);
  if (finish_test() != 0) _exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  mallopt(M_PERTURB, 0xa5); /* Freed memory is overwritten, so that its use shows. */
  atexit(finish);
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  on = open_window(CREATE, sizeof(int));
  use_hints();
  exchange(1);
  return 0;
}
