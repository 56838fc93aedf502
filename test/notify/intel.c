/* 2 ranks. Intel MPI's nine calls, with results that Intel MPI itself gives too. It needs no header or
 * library for them. */
#define _GNU_SOURCE
#include <sched.h>

#include "../rma/test.h"

#define CALL(name, parameters, ...) \
  CHECK(((int(*) parameters)dlsym(RTLD_DEFAULT, "MPIX_" #name))(__VA_ARGS__) == MPI_SUCCESS)
#define MOVE(name, Count, buffer, count, index)                                                             \
  CALL(name, (void*, Count, MPI_Datatype, int, MPI_Aint, Count, MPI_Datatype, int, MPI_Win), buffer, count, \
       MPI_LONG, 1 - rank, 0, count, MPI_LONG, index, win)

static MPI_Win win;

static MPI_Count value_of(int index) {
  MPI_Count value = -1;
  CALL(Win_get_notify, (MPI_Win, int, MPI_Count*), win, index, &value);
  return value;
}

static void set(int index, MPI_Count value) {
  CALL(Win_set_notify, (MPI_Win, int, MPI_Count), win, index, value);
}

static MPI_Request request_for(int index, MPI_Count value) {
  MPI_Request request = MPI_REQUEST_NULL;
  CALL(Win_get_notify_request, (MPI_Win, int, MPI_Count, MPI_Request*), win, index, value, &request);
  return request;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  long* base = NULL;
  long sent = 10 + rank;
  long got = 0;
  int done = 0;
  MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  CALL(Win_create_notify, (MPI_Win, int), win, 3);
  CHECK(value_of(0) == 0 && value_of(2) == 0);
  MPI_Win_lock_all(0, win);
  MPI_Barrier(MPI_COMM_WORLD);

  MOVE(Put_notify, int, &sent, 1, 0);
  MOVE(Put_notify_c, MPI_Count, &sent, 0, 0);
  MPI_Win_flush_all(win);
  MPI_Request request = request_for(0, 2);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(*base == 11 - rank && value_of(0) == 2);
  MPI_Barrier(MPI_COMM_WORLD);

  MOVE(Get_notify, int, &got, 1, 1);
  MOVE(Get_notify_c, MPI_Count, &got, 1, 1);
  MPI_Win_flush_all(win);
  while (value_of(1) < 2) sched_yield();
  CHECK(got == sent);

  request = request_for(2, 5);
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  CHECK(!done);
  set(2, 7);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(value_of(2) == 7);
  MPI_Win_unlock_all(win);

  MPI_Win_fence(0, win);
  MOVE(Put_notify, int, &sent, 1, 2);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  while (value_of(2) < 8) sched_yield();
  CALL(Win_free_notify, (MPI_Win), win);
  MPI_Win_free(&win);
  return finish_test();
}
