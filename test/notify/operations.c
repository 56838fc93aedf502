/* Notified RMA on every flavor of window, in system memory or, with TEST_MEMORY, on a GPU. Rank 0 is the
 * target of rank 1, and in the end of all. With `few`, only the shorter sizes are tried. */
#include <sched.h>
#include <transom_notify.h>

#include "../rma/test.h"

enum { WORDS = 1 << 15, COUNTERS = 4, DATA = 0, REPLY = 1, SHARED_BY_ALL = 3 };
enum kind_of_call { PUT, GET, ACCUMULATE, GET_ACCUMULATE, CALLS };

static struct window on;
static int memory = SYSTEM;
static long origin[WORDS], result[WORDS], seen[WORDS];

static MPI_Count value_of(int index) {
  MPI_Count value = -1;
  CHECK(MPIX_Win_get_notify_value(on.win, index, &value) == MPI_SUCCESS);
  return value;
}

/* In both ways by turns. Takes exactly one notification. */
static void take(int index) {
  static int turn;
  MPI_Count value = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  if (++turn % 2 == 0) {
    while (value_of(index) == 0) sched_yield();
  } else {
    MPIX_Win_notify_threshold(on.win, index, 1, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPIX_Win_reset_notify_value(on.win, index, &value);
  CHECK(value == 1);
}

static void fill(long* words, int count, long value) {
  for (int i = 0; i < count; ++i) words[i] = value + i;
}

static int holds(const long* words, int count, long value, int step) {
  int wrong = 0;
  for (int i = 0; i < count; ++i) wrong += words[i] != value + (long)step * i;
  return wrong == 0;
}

static void store_own(int count, long value) {
  fill(seen, count, value);
  if (count != 0) copy_kind(memory, on.base, seen, count * sizeof(long));
  MPI_Win_sync(on.win);
}

/* `form` has a bit for the request, and one for large counts. */
static void issue(int call, int form, int count, MPI_Request* r) {
#define ISSUE(plain, with_request, ...)                                     \
  (form == 0   ? MPIX_##plain##_notify(__VA_ARGS__, DATA, on.win)           \
   : form == 1 ? MPIX_##with_request##_notify(__VA_ARGS__, DATA, on.win, r) \
   : form == 2 ? MPIX_##plain##_notify_c(__VA_ARGS__, DATA, on.win)         \
               : MPIX_##with_request##_notify_c(__VA_ARGS__, DATA, on.win, r))
#define THERE 0, on.at[0], count, MPI_LONG
  if (call == PUT) ISSUE(Put, Rput, origin, count, MPI_LONG, THERE);
  if (call == GET) ISSUE(Get, Rget, result, count, MPI_LONG, THERE);
  if (call == ACCUMULATE) ISSUE(Accumulate, Raccumulate, origin, count, MPI_LONG, THERE, MPI_SUM);
  if (call == GET_ACCUMULATE)
    ISSUE(Get_accumulate, Rget_accumulate, origin, count, MPI_LONG, result, count, MPI_LONG, THERE, MPI_SUM);
}

/* The origin does not flush before the target has seen the notification, checked its memory, and overwritten
 * it. */
static void try_call(int call, int form, int count) {
  if (rank == 0) {
    store_own(count, 100);
    MPIX_Put_notify(NULL, 0, MPI_LONG, 1, on.at[1], 0, MPI_LONG, REPLY, on.win);
    take(DATA);
    if (count != 0) copy_kind(memory, seen, on.base, count * sizeof(long));
    CHECK(holds(seen, count, call == PUT ? 7 : call == GET ? 100 : 107, call == PUT || call == GET ? 1 : 2));
    store_own(count, -1);
    MPIX_Put_notify(NULL, 0, MPI_LONG, 1, on.at[1], 0, MPI_LONG, REPLY + 1, on.win);
  } else if (rank == 1) {
    MPI_Request request = MPI_REQUEST_NULL;
    fill(origin, count, 7);
    fill(result, count, 0);
    take(REPLY);
    issue(call, form, count, &request);
    take(REPLY + 1);
    form % 2 != 0 ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Win_flush(0, on.win);
    CHECK(call == PUT || call == ACCUMULATE || holds(result, count, 100, 1));
  }
}

/* Strided, under locks that the origins must queue for. An unlock covers the notification. */
static void try_all_origins(void) {
  enum { TIMES = 10, BLOCKS = 4 };
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(BLOCKS, 1, 2, MPI_LONG, &strided);
  MPI_Type_commit(&strided);
  for (int i = 0; i < TIMES; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, on.win);
    MPIX_Put_notify(origin, BLOCKS, MPI_LONG, 0, on.at[0], 1, strided, SHARED_BY_ALL, on.win);
    MPI_Win_unlock(0, on.win);
  }
  MPI_Type_free(&strided);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(value_of(SHARED_BY_ALL) == (rank == 0 ? TIMES * ranks : 0));
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  if (gpu_wanted()) enter_gpu(0), memory = DEVICE;
  const int counts[] = {0, 1, 200, 1500, 5000, WORDS};
  const int sizes = argc > 1 ? 3 : sizeof counts / sizeof *counts;
  for (int flavor = 0, all = memory == SYSTEM ? flavors() : SHARED; flavor < all; ++flavor) {
    on = open_window_of_kind(flavor, sizeof origin, memory);
    MPIX_Win_set_num_notify(on.win, MPI_INFO_NULL, COUNTERS);
    MPI_Win_lock_all(0, on.win);
    for (int size = 0; size < sizes; ++size) {
      for (int call = 0; call < CALLS; ++call) try_call(call, (size + call + flavor) % 4, counts[size]);
    }
    MPI_Win_unlock_all(on.win);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int index = 0; index < COUNTERS; ++index) CHECK(value_of(index) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    try_all_origins();
    close_window(&on);
  }
  return finish_test();
}
