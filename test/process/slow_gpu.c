/* 2 ranks, with the stand-in driver and TRANSOM_PEER_TIMEOUT=2s. A target whose GPU takes longer than that
 * for a copy is not taken for stopped. */
#include "../rma/test.h"

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  enter_gpu(rank);
  struct window on = open_window_of_kind(CREATE, sizeof(long), DEVICE);
  if (rank == 1) ((void (*)(int))driver_function("stand_in_delay_copy"))(3500);
  MPI_Barrier(MPI_COMM_WORLD);
  long value = 7;
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, on.win);
    MPI_Accumulate(&value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, on.win);
    MPI_Win_unlock(1, on.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  copy_kind(DEVICE, &value, on.base, sizeof value);
  CHECK(value == 7L * rank);
  close_window(&on);
  return finish_test();
}
