/* 2 ranks. The counts, attributes and errors of notified RMA. With `late`, notifications are slow to come. */
#include <pthread.h>
#include <stdint.h>
#include <transom_notify.h>

#include "../rma/test.h"

static const long word = 1;

static int put(const struct window* on, int target, MPI_Aint offset, int index) {
  return class_of(MPIX_Put_notify(&word, 1, MPI_LONG, target, (target >= 0 ? on->at[target] : 0) + offset, 1,
                                  MPI_LONG, index, on->win));
}

static MPI_Count value_of(MPI_Win win, int index) {
  MPI_Count value = -1;
  MPIX_Win_get_notify_value(win, index, &value);
  return value;
}

static void try_errors(int flavor) {
  struct window on = open_window(flavor, sizeof word);
  const int other = 1 - rank;
  int count = -1;
  MPI_Count value = 0;
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  CHECK(class_of(MPIX_Win_set_num_notify(on.win, MPI_INFO_NULL, -1)) == MPI_ERR_ARG);
  MPIX_Win_set_num_notify(on.win, MPI_INFO_NULL, 1 + rank);
  CHECK(MPIX_Win_get_num_notify(on.win, other, &count) == MPI_SUCCESS && count == 1 + other);
  CHECK(class_of(MPIX_Win_get_num_notify(on.win, MPI_PROC_NULL, &count)) == MPI_ERR_RANK);
  CHECK(class_of(MPIX_Win_get_notify_value(on.win, 1 + rank, &value)) == MPIX_ERR_RMA_NOTIFICATION);
  CHECK(put(&on, other, 0, 0) == MPI_ERR_RMA_SYNC);

  MPI_Win_lock_all(0, on.win);
  CHECK(class_of(MPIX_Win_set_num_notify(on.win, MPI_INFO_NULL, 1)) == MPI_ERR_RMA_SYNC);
  CHECK(put(&on, other, 0, -1) == MPIX_ERR_RMA_NOTIFICATION);
  CHECK(put(&on, other, 0, 1 + other) == MPIX_ERR_RMA_NOTIFICATION);
  CHECK(put(&on, other, 1 << 20, 0) == MPI_ERR_RMA_RANGE);
  CHECK(put(&on, MPI_PROC_NULL, 0, 99) == MPI_SUCCESS);
  CHECK(MPI_Win_flush_all(on.win) == MPI_SUCCESS);
  meet(on.win);
  CHECK(value_of(on.win, 0) == 0 && *(long*)on.base == 0);
  meet(on.win);
  CHECK(put(&on, other, 0, other) == MPI_SUCCESS && put(&on, rank, 0, rank) == MPI_SUCCESS);
  MPI_Win_unlock_all(on.win);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(value_of(on.win, rank) == 2);

  /* A value that was reached counts, though it is taken out before the wait. */
  MPI_Request request = MPI_REQUEST_NULL;
  MPIX_Win_notify_threshold(on.win, rank, 3, &request);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, on.win);
  put(&on, rank, 0, rank);
  MPI_Win_unlock(rank, on.win);
  CHECK(MPIX_Win_reset_notify_value(on.win, rank, &value) == MPI_SUCCESS && value == 3);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);

  /* New counters are zero, and end a request for the old. */
  MPIX_Win_notify_threshold(on.win, 0, 99, &request);
  MPIX_Win_set_num_notify(on.win, MPI_INFO_NULL, 1);
  CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_RMA_SYNC);
  CHECK(value_of(on.win, 0) == 0);
  CHECK(MPIX_Win_get_num_notify(on.win, 1, &count) == MPI_SUCCESS && count == 1);
  close_window(&on);
}

static void try_limits(void) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win win = MPI_WIN_NULL;
  void* base = NULL;
  int* limit = NULL;
  MPI_Count* highest = NULL;
  int found = 0;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_max_num_notify", "5");
  MPI_Info_set(info, "mpi_assert_same_num_notifications", "true");
  MPI_Win_allocate(0, 1, info, MPI_COMM_WORLD, &base, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  CHECK(MPI_Win_get_attr(win, MPIX_WIN_NOTIFICATION_NUM_UB, &limit, &found) == MPI_SUCCESS && found &&
        *limit == 5);
  CHECK(MPI_Win_get_attr(win, MPIX_WIN_NOTIFICATION_NUM_SB, &limit, &found) == MPI_SUCCESS && found &&
        *limit == 5);
  CHECK(MPI_Win_get_attr(win, MPIX_WIN_NOTIFICATION_VALUE_UB, &highest, &found) == MPI_SUCCESS &&
        *highest == INT64_MAX);
  CHECK(class_of(MPIX_Win_set_num_notify(win, info, 6)) == MPI_ERR_ARG);
  CHECK(MPIX_Win_set_num_notify(win, info, 5) == MPI_SUCCESS);
  MPI_Win_lock_all(0, win);
  MPIX_Put_notify(NULL, 0, MPI_BYTE, 1 - rank, 0, 0, MPI_BYTE, 4, win);
  MPI_Win_unlock_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(value_of(win, 4) == 1);
  MPI_Info_free(&info);
  MPI_Win_free(&win);
}

/* One thread's puts are all refused, and another's may be taken for those. */
static void* put_in_vain(void* on) {
  for (int i = 0; i < 100; ++i) CHECK(put(on, 0, 1 << 20, 0) != MPI_SUCCESS);
  return NULL;
}

static void try_threads(void) {
  struct window on = open_window(DYNAMIC, sizeof word);
  pthread_t thread;
  long counted = 0;
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  MPIX_Win_set_num_notify(on.win, MPI_INFO_NULL, 2);
  MPI_Win_lock_all(0, on.win);
  if (rank == 1) pthread_create(&thread, NULL, put_in_vain, &on);
  for (int i = 0; i < 100 && rank == 1; ++i) counted += put(&on, 0, 0, 1) == MPI_SUCCESS;
  if (rank == 1) pthread_join(thread, NULL);
  MPI_Win_unlock_all(on.win);
  MPI_Bcast(&counted, 1, MPI_LONG, 1, MPI_COMM_WORLD);
  CHECK(rank == 1 || (value_of(on.win, 0) == 0 && value_of(on.win, 1) == counted));
  close_window(&on);
}

static void be_late(void) {
  struct window on = open_window(ALLOCATE, sizeof word);
  MPI_Request request = MPI_REQUEST_NULL;
  MPIX_Win_set_num_notify(on.win, MPI_INFO_NULL, 1);
  MPI_Win_lock_all(0, on.win);
  for (int i = 0; i < 2 && rank == 1; ++i) pause_ms(2000), put(&on, 0, 0, 0);
  MPIX_Win_notify_threshold(on.win, 0, rank == 0, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  while (rank == 0 && value_of(on.win, 0) < 2) pause_ms(1);
  MPI_Win_unlock_all(on.win);
  close_window(&on);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_MULTIPLE);
  if (argc > 1) return be_late(), finish_test();
  for (int flavor = 0; flavor < SHARED; ++flavor) try_errors(flavor);
  try_limits();
  try_threads();
  return finish_test();
}
