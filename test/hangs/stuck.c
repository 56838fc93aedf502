/* stuck MODE   4 ranks or more hang through the program's own fault, mostly that of rank 2, until they are
 * killed. A comment such as @fence marks each line that the log must name. */
#include "../rma/test.h"

enum { CULPRIT = 2 };

static MPI_Win win;
static volatile long* base;
static long word;
static volatile int converged;

static void allocate(void) {
  MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win); /* @allocate */
  *base = 0;
  MPI_Barrier(MPI_COMM_WORLD);
}

static void hold(int target) {
  /* clang-format off */
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win), MPI_Win_flush(target, win); /* @hold */
  /* clang-format on */
}

static void compute(void) {
  /* clang-format off */
  while (!converged) {} /* @compute */
  /* clang-format on */
}

static void receive(void) {
  MPI_Recv(&word, 1, MPI_LONG, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @receive */
  abort();
}

static void barrier(void) {
  allocate();
  if (rank == CULPRIT) MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  MPI_Win_fence(0, win);                            /* @fence */
}

static void first_window(void) {
  if (rank == CULPRIT) receive();
  allocate();
}

static void second_window(void) {
  allocate();
  first_window();
}

static void free_window(void) {
  allocate();
  if (rank == CULPRIT) compute();
  MPI_Win_free(&win); /* @free */
}

static void finalize(void) {
  allocate();
  MPI_Win_free(&win);
  if (rank == CULPRIT) compute();
  MPI_Finalize(); /* @finalize */
}

/* Rank 0 waits for rank 1, which waits for rank 2. */
static void chain(void) {
  allocate();
  if (rank == 1 || rank == CULPRIT) hold(rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank < CULPRIT) hold(rank + 1);
  receive();
}

static void cycle(void) {
  allocate();
  if (rank == 1 || rank == CULPRIT) hold(rank == 1 ? 0 : 3);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1 || rank == CULPRIT) hold(rank == 1 ? 3 : 0);
  receive();
}

static void flag(void) {
  allocate();
  MPI_Win_lock_all(0, win);
  while (rank >= CULPRIT && !word) {
    MPI_Fetch_and_op(NULL, &word, MPI_LONG, 1, 0, MPI_NO_OP, win); /* @flag */
    MPI_Win_flush(1, win);
    MPI_Win_sync(win);
  }
  receive();
}

static void own_flag(void) {
  allocate();
  MPI_Win_lock_all(0, win);
  while (rank == CULPRIT && !*base) MPI_Win_sync(win); /* @sync */
  receive();
}

static void shared_flag(void) {
  MPI_Aint bytes = 0;
  int unit = 0;
  MPI_Win_allocate_shared(rank == 0 ? sizeof *base : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  MPI_Win_shared_query(win, 0, &bytes, &unit, &base);
  MPI_Win_lock_all(0, win);
  while (rank == CULPRIT) MPI_Win_sync(win); /* @shared_sync */
  receive();
}

/* The fences have the same number. */
static void two_fences(void) {
  allocate();
  MPI_Win first = win;
  allocate();
  MPI_Win_fence(0, rank == CULPRIT ? first : win);
}

static void window_test(void) {
  allocate();
  if (rank != 0) receive();
  MPI_Win_post(group_of(CULPRIT), 0, win);
  for (int done = 0; !done; pause_ms(20)) MPI_Win_test(win, &done); /* @window_test */
}

static void no_post(void) {
  allocate();
  if (rank != 0) receive();
  MPI_Win_start(group_of(CULPRIT), 0, win);
  /* clang-format off */
  MPI_Put(&word, 1, MPI_LONG, CULPRIT, 0, 1, MPI_LONG, win), MPI_Win_complete(win); /* @no_post */
  /* clang-format on */
}

/* The lock of a rank on another host is not awaited before the request. */
static void request_test(void) {
  allocate();
  if (rank == CULPRIT) hold(1);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) receive();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
  MPI_Rget(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win, &request);
  for (int done = 0; !done; pause_ms(20)) MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* @request_test */
}

/* Stands for a function of ARMCI-MPI's, linked statically. */
__attribute__((noinline)) void ARMCI_Put(void) { MPI_Put(&word, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win); }

static void misuse(void) {
  allocate();
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  if (rank == 0) ARMCI_Put(); /* @misuse */
  receive();
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } modes[] = {{"barrier", barrier},
               {"first_window", first_window},
               {"second_window", second_window},
               {"free", free_window},
               {"finalize", finalize},
               {"chain", chain},
               {"cycle", cycle},
               {"flag", flag},
               {"own_flag", own_flag},
               {"window_test", window_test},
               {"no_post", no_post},
               {"request_test", request_test},
               {"misuse", misuse},
               {"shared_flag", shared_flag},
               {"two_fences", two_fences}};
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  for (size_t i = 0; i < sizeof modes / sizeof *modes; ++i) {
    if (strcmp(argv[1], modes[i].name) == 0) modes[i].run();
  }
  return 1;
}
