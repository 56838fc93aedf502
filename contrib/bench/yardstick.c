/* Times the common RMA patterns between two ranks and checks the data that each one moved.
 *
 * Usage: yardstick allocate|create [PATTERN...]
 * Prints `engine=...`, then `PATTERN=microseconds` per operation: the median of several rounds.
 * During passive-target patterns the target waits in MPI_Barrier, as it does in real programs. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { WORDS = 1 << 20, MIB_WORDS = 1 << 17, BURST = 1024, SIDE = 1024, TILE = 128, ROUNDS = 9 };
static const double ROUND_SECONDS = 0.02;

static int peer, use_create;
static MPI_Win win;
static MPI_Group peer_group;
static MPI_Datatype column, tile;
static long *window, *source, *sink;
static long steps; /* steps that this pattern has completed */

static long initial(long word) { return 3 * word + 1; }
static long scattered(long i) { return i * 7919 % WORDS; }

static void put_flush(void) {
  long value = steps;
  MPI_Put(&value, 1, MPI_LONG, peer, 0, 1, MPI_LONG, win);
  MPI_Win_flush(peer, win);
}
static void get_flush(void) {
  long value, word = scattered(steps % BURST);
  MPI_Get(&value, 1, MPI_LONG, peer, word, 1, MPI_LONG, win);
  MPI_Win_flush(peer, win);
  require(value == initial(word), "get");
}
static void rget_wait(void) {
  long value, word = scattered(steps % BURST);
  MPI_Request request;
  MPI_Rget(&value, 1, MPI_LONG, peer, word, 1, MPI_LONG, win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  require(value == initial(word), "rget");
}
static void fetch_op_flush(void) {
  long one = 1, old;
  MPI_Fetch_and_op(&one, &old, MPI_LONG, peer, 0, MPI_SUM, win);
  MPI_Win_flush(peer, win);
  require(old == initial(0) + steps, "fetch_and_op");
}
static void cas_flush(void) {
  long expected = initial(0) + steps, next = expected + 1, old;
  MPI_Compare_and_swap(&next, &expected, &old, MPI_LONG, peer, 0, win);
  MPI_Win_flush(peer, win);
  require(old == expected, "compare_and_swap");
}
static void lock_put_unlock(void) {
  long value = steps;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win);
  MPI_Put(&value, 1, MPI_LONG, peer, 0, 1, MPI_LONG, win);
  MPI_Win_unlock(peer, win);
}
static void fence_put(void) {
  long value = steps;
  MPI_Put(&value, 1, MPI_LONG, peer, 0, 1, MPI_LONG, win);
  MPI_Win_fence(0, win);
}
static void pscw_put(void) {
  long value = steps;
  MPI_Win_post(peer_group, 0, win);
  MPI_Win_start(peer_group, 0, win);
  MPI_Put(&value, 1, MPI_LONG, peer, 0, 1, MPI_LONG, win);
  MPI_Win_complete(win);
  MPI_Win_wait(win);
}
static void put_burst(void) {
  for (int i = 0; i < BURST; i++) MPI_Put(source + i, 1, MPI_LONG, peer, scattered(i), 1, MPI_LONG, win);
  MPI_Win_flush(peer, win);
}
static void get_burst(void) {
  memset(sink, 0, BURST * sizeof *sink);
  for (int i = 0; i < BURST; i++) MPI_Get(sink + i, 1, MPI_LONG, peer, scattered(i), 1, MPI_LONG, win);
  MPI_Win_flush(peer, win);
  for (int i = 0; i < BURST; i++) require(sink[i] == initial(scattered(i)), "get burst");
}
static void acc_burst(void) {
  for (int i = 0; i < BURST; i++)
    MPI_Accumulate(source + i, 1, MPI_LONG, peer, scattered(i), 1, MPI_LONG, MPI_SUM, win);
  MPI_Win_flush(peer, win);
}
static void put_mib(void) {
  MPI_Put(source, MIB_WORDS, MPI_LONG, peer, 0, MIB_WORDS, MPI_LONG, win);
  MPI_Win_flush(peer, win);
}
static void get_mib(void) {
  long word = steps * 4099 % MIB_WORDS;
  sink[word] = sink[MIB_WORDS - 1] = 0;
  MPI_Get(sink, MIB_WORDS, MPI_LONG, peer, 0, MIB_WORDS, MPI_LONG, win);
  MPI_Win_flush(peer, win);
  require(sink[word] == initial(word) && sink[MIB_WORDS - 1] == initial(MIB_WORDS - 1), "1 MiB get");
}
static void acc_mib(void) {
  MPI_Accumulate(source, MIB_WORDS, MPI_LONG, peer, 0, MIB_WORDS, MPI_LONG, MPI_SUM, win);
  MPI_Win_flush(peer, win);
}
static void put_column(void) {
  MPI_Put(source, SIDE, MPI_LONG, peer, 0, 1, column, win);
  MPI_Win_flush(peer, win);
}
static void get_tile(void) {
  sink[TILE * TILE - 1] = 0;
  MPI_Get(sink, TILE * TILE, MPI_LONG, peer, 0, 1, tile, win);
  MPI_Win_flush(peer, win);
  require(sink[TILE * TILE - 1] == initial((TILE - 1) * SIDE + TILE - 1), "tile get");
}
static void acc_tile(void) {
  MPI_Accumulate(source, TILE * TILE, MPI_LONG, peer, 0, 1, tile, MPI_SUM, win);
  MPI_Win_flush(peer, win);
}

static long* open_window(long words, MPI_Win* opened) {
  long* base;
  if (use_create) {
    base = malloc(words * sizeof *base);
    MPI_Win_create(base, words * sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, opened);
  } else {
    MPI_Win_allocate(words * sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, opened);
  }
  return base;
}
static void close_window(long* base, MPI_Win* opened) {
  MPI_Win_free(opened);
  if (use_create) free(base);
}
static void window_cycle(void) {
  MPI_Win other;
  close_window(open_window(512, &other), &other);
}

/* What the target must hold afterwards. */
static void holds_last_step(void) { require(window[0] == steps - 1, "last put"); }
static void holds_count(void) { require(window[0] == initial(0) + steps, "counter"); }
static void holds_burst(void) {
  for (int i = 0; i < BURST; i++) require(window[scattered(i)] == source[i], "put burst");
}
static void holds_burst_sums(void) {
  for (int i = 0; i < BURST; i++)
    require(window[scattered(i)] == initial(scattered(i)) + steps * source[i], "accumulate burst");
}
static void holds_mib(void) { require(!memcmp(window, source, MIB_WORDS * sizeof *window), "1 MiB put"); }
static void holds_mib_sums(void) {
  for (int i = 0; i < MIB_WORDS; i++)
    require(window[i] == initial(i) + steps * source[i], "1 MiB accumulate");
}
static void holds_column(void) {
  for (int i = 0; i < SIDE; i++)
    require(window[i * SIDE] == source[i] && window[i * SIDE + 1] == initial(i * SIDE + 1), "column");
}
static void holds_tile_sums(void) {
  for (int i = 0; i < TILE * TILE; i++) {
    long word = i / TILE * SIDE + i % TILE;
    require(window[word] == initial(word) + steps * source[i], "tile accumulate");
  }
}

enum epoch { LOCK_ALL, OWN_LOCK, FENCE, BOTH_RANKS };
static const struct pattern {
  const char* name;
  void (*step)(void), (*check_target)(void);
  enum epoch epoch;
  int operations;
} patterns[] = {
    {"put_flush", put_flush, holds_last_step, LOCK_ALL, 1},
    {"get_flush", get_flush, NULL, LOCK_ALL, 1},
    {"rget_wait", rget_wait, NULL, LOCK_ALL, 1},
    {"fetch_op_flush", fetch_op_flush, holds_count, LOCK_ALL, 1},
    {"cas_flush", cas_flush, holds_count, LOCK_ALL, 1},
    {"lock_put_unlock", lock_put_unlock, holds_last_step, OWN_LOCK, 1},
    {"fence_put", fence_put, holds_last_step, FENCE, 1},
    {"pscw_put", pscw_put, holds_last_step, BOTH_RANKS, 1},
    {"put_burst", put_burst, holds_burst, LOCK_ALL, BURST},
    {"get_burst", get_burst, NULL, LOCK_ALL, BURST},
    {"acc_burst", acc_burst, holds_burst_sums, LOCK_ALL, BURST},
    {"put_mib", put_mib, holds_mib, LOCK_ALL, 1},
    {"get_mib", get_mib, NULL, LOCK_ALL, 1},
    {"acc_mib", acc_mib, holds_mib_sums, LOCK_ALL, 1},
    {"put_column", put_column, holds_column, LOCK_ALL, 1},
    {"get_tile", get_tile, NULL, LOCK_ALL, 1},
    {"acc_tile", acc_tile, holds_tile_sums, LOCK_ALL, 1},
    {"window_cycle", window_cycle, NULL, BOTH_RANKS, 1},
};

/* Seconds per step, as rank 0 saw them. */
static double run_round(const struct pattern* pattern, long count) {
  int active = rank == 0 || pattern->epoch == FENCE || pattern->epoch == BOTH_RANKS;
  double start = MPI_Wtime();
  if (active)
    for (long i = 0; i < count; i++, steps++) pattern->step();
  else
    steps += count;
  double seconds = (MPI_Wtime() - start) / count;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return seconds;
}

static void measure(const struct pattern* pattern) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
  for (long i = 0; i < WORDS; i++) window[i] = initial(i);
  MPI_Win_unlock(rank, win);
  MPI_Barrier(MPI_COMM_WORLD);
  steps = 0;
  if (pattern->epoch == LOCK_ALL) MPI_Win_lock_all(0, win);
  if (pattern->epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);

  long count = 1;
  double seconds[ROUNDS];
  run_round(pattern, 1);
  while (run_round(pattern, count) * count < ROUND_SECONDS) count *= 2;
  for (int i = 0; i < ROUNDS; i++) seconds[i] = run_round(pattern, count);

  if (pattern->epoch == LOCK_ALL) MPI_Win_unlock_all(win);
  if (pattern->epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1 && pattern->check_target) {
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    pattern->check_target();
    MPI_Win_unlock(rank, win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  qsort(seconds, ROUNDS, sizeof *seconds, ascending);
  if (rank == 0) printf("%s=%.4f\n", pattern->name, seconds[ROUNDS / 2] / pattern->operations * 1e6);
  fflush(stdout);
}

int main(int argc, char** argv) {
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != 2 || argc < 2 || (strcmp(argv[1], "allocate") != 0 && strcmp(argv[1], "create") != 0)) {
    if (rank == 0) fprintf(stderr, "usage, on 2 ranks: yardstick allocate|create [PATTERN...]\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  peer = 1 - rank;
  use_create = !strcmp(argv[1], "create");
  source = malloc(MIB_WORDS * sizeof *source);
  sink = calloc(MIB_WORDS, sizeof *sink);
  for (long i = 0; i < MIB_WORDS; i++) source[i] = i % 1000 + 2;

  MPI_Group world;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &peer, &peer_group);
  MPI_Type_vector(SIDE, 1, SIDE, MPI_LONG, &column);
  MPI_Type_commit(&column);
  MPI_Type_create_subarray(2, (int[]){SIDE, SIDE}, (int[]){TILE, TILE}, (int[]){0, 0}, MPI_ORDER_C, MPI_LONG,
                           &tile);
  MPI_Type_commit(&tile);
  window = open_window(WORDS, &win);
  print_engine(win);

  for (size_t p = 0; p < sizeof patterns / sizeof *patterns; p++) {
    int chosen = argc == 2;
    for (int i = 2; i < argc; i++) chosen |= !strcmp(argv[i], patterns[p].name);
    if (chosen) measure(&patterns[p]);
  }

  close_window(window, &win);
  MPI_Type_free(&column);
  MPI_Type_free(&tile);
  MPI_Group_free(&peer_group);
  MPI_Group_free(&world);
  MPI_Finalize();
  return 0;
}
