// The loops whose instructions ./instructions counts under Callgrind. 2 ranks of one node.
//
//   instructions calls      counts MPI calls that never wait, at the origin
//   instructions handlers   sends frames; Callgrind is told to count only within the record handlers
//
// Each count is dumped as "NAME/OPERATIONS".

#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { kRounds = 5, kCalls = 1280, kCallsPerFrame = 50, kWords = 64 };

static _Thread_local struct timespec frozen_at;

// Under Valgrind every loop looks slow enough to deserve a poll, so the clock stands still while counting.
int clock_gettime(clockid_t clock_id, struct timespec* tp) {
  if (frozen_at.tv_sec == 0) return (int)syscall(SYS_clock_gettime, clock_id, tp);
  *tp = frozen_at;
  return 0;
}

static MPI_Win win;
static MPI_Datatype strided = MPI_DATATYPE_NULL;
static int target = 1;
static long operand = 1, result;
static long words[kWords];

static void put(void) { MPI_Put(&operand, 1, MPI_LONG, target, 0, 1, MPI_LONG, win); }
static void get(void) { MPI_Get(&result, 1, MPI_LONG, target, 0, 1, MPI_LONG, win); }
static void accumulate(void) { MPI_Accumulate(&operand, 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM, win); }
static void fetch_and_op(void) { MPI_Fetch_and_op(&operand, &result, MPI_LONG, target, 0, MPI_SUM, win); }
static void compare_and_swap(void) {
  MPI_Compare_and_swap(&operand, words, &result, MPI_LONG, target, 0, win);
}
static void strided_put(void) { MPI_Put(words, 4, MPI_LONG, target, 0, 1, strided, win); }
static void flush(void) { MPI_Win_flush(target, win); }
static void flush_all(void) { MPI_Win_flush_all(win); }
static void fence(void) { MPI_Win_fence(0, win); }

static void rget_and_wait(void) {
  MPI_Request request;
  MPI_Rget(&result, 1, MPI_LONG, target, 0, 1, MPI_LONG, win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void lock_and_unlock(void) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
  MPI_Win_unlock(target, win);
}

static void dump(const char* name, int operations) {
  char label[80];
  snprintf(label, sizeof label, "%s/%d", name, operations);
  CALLGRIND_DUMP_STATS_AT(label);
}

// The cost of a datatype's lookup depends on its handle's address, so each round gets another.
static void renew_datatype(void) {
  MPI_Type_vector(4, 1, 2, MPI_LONG, &strided);
  MPI_Type_commit(&strided);
}

// `finish`, if there is one, follows each round uncounted.
static void count_calls(const char* name, void (*call)(void), int calls, void (*finish)(void)) {
  for (int round = 0; round < kRounds; ++round) {
    renew_datatype();
    clock_gettime(CLOCK_MONOTONIC, &frozen_at);
    for (int i = 0; i < (finish ? 1 : calls); ++i) call();
    CALLGRIND_TOGGLE_COLLECT;
    for (int i = 0; i < calls; ++i) call();
    CALLGRIND_TOGGLE_COLLECT;
    frozen_at.tv_sec = 0;
    dump(name, calls);
    if (finish) finish();
  }
}

static void count_origin(MPI_Win allocated, MPI_Win created, MPI_Win alone) {
  win = allocated;
  count_calls("mapped lock and unlock", lock_and_unlock, kCalls, NULL);
  MPI_Win_lock_all(0, win);
  count_calls("mapped put", put, kCalls, NULL);
  count_calls("mapped get", get, kCalls, NULL);
  count_calls("mapped accumulate", accumulate, kCalls, NULL);
  count_calls("mapped fetch-and-op", fetch_and_op, kCalls, NULL);
  count_calls("mapped compare-and-swap", compare_and_swap, kCalls, NULL);
  count_calls("mapped strided put", strided_put, kCalls, NULL);
  count_calls("mapped rget and wait", rget_and_wait, kCalls, NULL);
  count_calls("mapped flush", flush, kCalls, NULL);
  count_calls("mapped flush_all", flush_all, kCalls, NULL);
  MPI_Win_unlock_all(win);

  win = created;
  MPI_Win_lock_all(0, win);
  count_calls("put into a frame", put, kCallsPerFrame, flush);
  count_calls("get into a frame", get, kCallsPerFrame, flush);
  count_calls("accumulate into a frame", accumulate, kCallsPerFrame, flush);
  count_calls("strided put into a frame", strided_put, kCallsPerFrame / 2, flush);
  MPI_Win_unlock_all(win);

  win = alone;
  count_calls("fence of one rank", fence, kCalls, NULL);
}

// A rank dumps its share under its own name, unless that is null.
static void count_handlers(int rank, void (*call)(void), const char* at_origin, const char* at_target) {
  for (int round = 0; round < kRounds; ++round) {
    CALLGRIND_ZERO_STATS;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
      clock_gettime(CLOCK_MONOTONIC, &frozen_at);
      for (int i = 0; i < kCallsPerFrame; ++i) call();
      frozen_at.tv_sec = 0;
      flush();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    const char* name = rank == 0 ? at_origin : at_target;
    if (name) dump(name, kCallsPerFrame);
  }
}

int main(int argc, char** argv) {
  int rank = 0;
  long* base = NULL;
  MPI_Win allocated, created, alone;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(sizeof words, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &allocated);
  MPI_Win_allocate(sizeof words, sizeof(long), MPI_INFO_NULL, MPI_COMM_SELF, &base, &alone);
  MPI_Win_create(words, sizeof words, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &created);

  if (argc > 1 && strcmp(argv[1], "handlers") == 0) {
    win = created;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    count_handlers(rank, put, NULL, "handler of a put");
    count_handlers(rank, get, "handler of a get's reply", "handler of a get");
    count_handlers(rank, accumulate, NULL, "handler of an accumulate");
    MPI_Win_unlock_all(win);
  } else if (rank == 0) {
    count_origin(allocated, created, alone);
  }

  MPI_Win_free(&created);
  MPI_Win_free(&alone);
  MPI_Win_free(&allocated);
  if (strided != MPI_DATATYPE_NULL) MPI_Type_free(&strided);
  MPI_Finalize();
  return 0;
}
