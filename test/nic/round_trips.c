/* round_trips [nic_locks], on 2 ranks and the strict provider: what each pattern of rank 0's costs, in the
 * provider's own counts. An operation needs the target's processor if it takes a send. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

#include "../rma/test.h"
#include "../strict/counts.h"

enum { MOST = 1 << 18, SMALL_WINDOW = 1 << 12, BURST = 1024, TRIES = 3 };

static struct strict_counts (*read_counts)(void);
static MPI_Win win;
static MPI_Aint at;
static char source[MOST], sink[MOST];
static int bytes, lock_type, nic_locks;
static int64_t sum;

static int imitates(const char* provider) { return strcmp(getenv("FI_STRICT_PROFILE"), provider) == 0; }
static long posts_of(struct strict_counts cost) {
  return cost.sends + cost.writes + cost.reads + cost.atomics;
}

/* After one run that makes contact. The cheapest try counts, since another thread's poll or the watchdog may
 * come between two posts. */
static struct strict_counts cost_of(void (*pattern)(void)) {
  struct strict_counts least = {0};
  pattern();
  for (int attempt = 0; attempt < TRIES; ++attempt) {
    pause_ms(nic_locks ? 10 : 0); /* For the release that nobody waits for. */
    const struct strict_counts a = read_counts();
    pattern();
    const struct strict_counts b = read_counts();
    const struct strict_counts cost = {b.sends - a.sends,
                                       b.writes - a.writes,
                                       b.reads - a.reads,
                                       b.atomics - a.atomics,
                                       b.registrations - a.registrations,
                                       b.round_trips - a.round_trips};
    if (attempt == 0 || posts_of(cost) + cost.round_trips < posts_of(least) + least.round_trips) least = cost;
  }
  return least;
}

static void put(void) {
  memset(source, source[0] + 1, bytes);
  MPI_Put(source, bytes, MPI_CHAR, 1, at, bytes, MPI_CHAR, win);
}
static void get(void) {
  memset(sink, 0, bytes);
  MPI_Get(sink, bytes, MPI_CHAR, 1, at, bytes, MPI_CHAR, win);
}
static void flush(void) { MPI_Win_flush(1, win); }
static void put_flush(void) { put(), flush(); }
static void get_flush(void) {
  get(), flush();
  CHECK(memcmp(source, sink, bytes) == 0);
}

static void put_burst(void) {
  for (int i = 0; i < BURST; ++i) MPI_Put(&source[8L * i], 8, MPI_CHAR, 1, at + 8L * i, 8, MPI_CHAR, win);
  flush();
}
static void few_puts(void) {
  for (int i = 0; i < 8; ++i) MPI_Put(&source[8L * i], 8, MPI_CHAR, 1, at + 8L * i, 8, MPI_CHAR, win);
  flush();
}
static void get_burst(void) {
  memset(sink, 0, 8L * BURST);
  for (int i = 0; i < BURST; ++i) MPI_Get(&sink[8L * i], 8, MPI_CHAR, 1, at + 8L * i, 8, MPI_CHAR, win);
  flush();
  CHECK(memcmp(source, sink, 8L * BURST) == 0);
}
/* Each is complete before the next, so they are no crowd. */
static void many_requests(void) {
  for (int i = 0; i < 20; ++i) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(sink, 8, MPI_CHAR, 1, at, 8, MPI_CHAR, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void puts_and_gets(int flavor) {
  static const int sizes[] = {8, 512, 4096, 16384, MOST};
  const long confirmations = imitates("verbs") ? 1 : 0;
  struct window on = open_window(flavor, MOST);
  win = on.win, at = on.at[1];
  if (rank == 0) {
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
      bytes = sizes[i];
      const struct strict_counts write = cost_of(put_flush);
      const struct strict_counts read = cost_of(get_flush);
      CHECK(write.sends == 0 && write.round_trips == 1 && write.reads == confirmations);
      CHECK(read.sends == 0 && read.round_trips == 1 && read.writes == 0);
      CHECK(bytes > 8192 ||
            (write.writes == 1 && read.reads == 1 && write.registrations + read.registrations == 0));
    }
    const struct strict_counts few = cost_of(few_puts);
    CHECK(few.sends == 0 && few.writes == 8 && few.reads == confirmations);
    CHECK(posts_of(cost_of(put_burst)) <= 40);
    CHECK(posts_of(cost_of(get_burst)) <= 40);
    CHECK(cost_of(many_requests).sends == 0);
    MPI_Win_unlock_all(win);
  }
  close_window(&on);
}

/* The second word, which puts and gets leave alone. */
static void fetch_and_add(int64_t* old) {
  static const int64_t one = 1;
  MPI_Fetch_and_op(&one, old, MPI_INT64_T, 1, at + 8, MPI_SUM, win);
}
static void add_flush(void) {
  int64_t old = -1;
  fetch_and_add(&old), flush();
  CHECK(old == sum++);
}
static void swap_flush(void) {
  const int64_t next = sum + 1;
  int64_t old = -1;
  MPI_Compare_and_swap(&next, &sum, &old, MPI_INT64_T, 1, at + 8, win), flush();
  CHECK(old == sum++);
}

static void lock(void) { MPI_Win_lock(lock_type, 1, 0, win); }
static void unlock(void) { MPI_Win_unlock(1, win); }
static void locked_put(void) { lock(), put(), unlock(); }
static void locked_get(void) {
  lock(), get(), unlock();
  CHECK(memcmp(source, sink, bytes) == 0);
}
static void locked_add(void) {
  int64_t old = -1;
  lock(), fetch_and_add(&old), unlock();
  CHECK(old == sum++);
}

static void locks_and_atomics(int flavor) {
  void (*const epochs[])(void) = {locked_put, locked_get, locked_add};
  const int nic_adds = imitates("cxi") && flavor != DYNAMIC;
  struct window on = open_window(flavor, SMALL_WINDOW);
  win = on.win, at = on.at[1], bytes = 8, sum = 0;
  for (int i = 0; rank == 0 && i < 6; ++i) {
    lock_type = i < 3 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
    const struct strict_counts cost = cost_of(epochs[i % 3]);
    const int by_frames = !nic_locks || (epochs[i % 3] == locked_add && !nic_adds);
    CHECK(cost.round_trips == (nic_locks ? 2 : 1) && cost.sends == by_frames);
  }
  if (rank == 0) {
    MPI_Win_lock_all(0, win);
    const struct strict_counts add = cost_of(add_flush);
    const struct strict_counts swap = cost_of(swap_flush);
    CHECK(add.round_trips == 1 && add.atomics == nic_adds && add.sends == !nic_adds);
    CHECK(swap.round_trips == 1 && swap.atomics == nic_adds && swap.sends == !nic_adds);
    MPI_Win_unlock_all(win);
  }
  close_window(&on);
}

static void replace_flush(void) {
  memset(source, source[0] + 1, bytes);
  MPI_Accumulate(source, bytes / 8, MPI_DOUBLE, 1, at, bytes / 8, MPI_DOUBLE, MPI_REPLACE, win), flush();
}
static void no_op_flush(void) {
  memset(sink, 0, bytes);
  MPI_Get_accumulate(NULL, 0, MPI_DOUBLE, sink, bytes / 8, MPI_DOUBLE, 1, at, bytes / 8, MPI_DOUBLE,
                     MPI_NO_OP, win);
  flush();
  CHECK(memcmp(source, sink, bytes) == 0);
}

/* They go to the NIC only where no other origin's accumulate can meet them. */
static void accumulates_that_only_move_data(void) {
  enum { EXCLUSIVE, SHARED_LOCK, SAME_OP };
  struct window on = open_window(ALLOCATE, MOST);
  win = on.win, at = 0;
  for (int way = EXCLUSIVE; way <= SAME_OP; ++way) {
    if (way == SAME_OP) {
      MPI_Info info = MPI_INFO_NULL;
      MPI_Info_create(&info);
      MPI_Info_set(info, "accumulate_ops", "same_op");
      MPI_Win_set_info(win, info);
      MPI_Info_free(&info);
    }
    if (rank != 0) continue;
    lock_type = way == EXCLUSIVE ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
    lock();
    for (bytes = 8; bytes <= MOST; bytes *= 32) {
      CHECK((cost_of(replace_flush).sends == 0) == (way == EXCLUSIVE));
      CHECK((cost_of(no_op_flush).sends == 0) == (way != SHARED_LOCK));
    }
    unlock();
  }
  close_window(&on);
}

static void add_real_flush(void) {
  const double one = 1;
  double old = -1;
  MPI_Fetch_and_op(&one, &old, MPI_DOUBLE, 1, 0, MPI_SUM, win), flush();
  CHECK(old == (double)sum++);
}

/* The hint gives cxi the reals of a large window too, though it cannot multiply. */
static void single_elements(void) {
  double* memory = NULL;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "acc_single_intrinsic", "true");
  MPI_Win_allocate(MOST, 1, info, MPI_COMM_WORLD, &memory, &win);
  MPI_Info_free(&info);
  *memory = 0, sum = 0;
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  meet(win);
  if (rank == 0) {
    const double three = 3;
    CHECK(cost_of(add_real_flush).atomics == imitates("cxi"));
    MPI_Accumulate(&three, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, MPI_PROD, win);
    sum *= 3;
    add_real_flush();
  }
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  nic_locks = argc > 1;
  struct window first = open_window(ALLOCATE, 0); /* Loads the provider. */
  close_window(&first);
  *(void**)&read_counts = dlsym(dlopen("libstrict-fi.so", RTLD_LAZY | RTLD_NOLOAD), "strict_read_counts");
  if (!CHECK(read_counts != NULL)) return finish_test();
  for (int flavor = CREATE; flavor <= DYNAMIC; ++flavor) {
    if (!nic_locks) puts_and_gets(flavor);
    locks_and_atomics(flavor);
  }
  if (!nic_locks) accumulates_that_only_move_data(), single_elements();
  return finish_test();
}
