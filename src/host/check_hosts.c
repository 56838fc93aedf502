/* The MPI program behind `transom-info --check`. The first rank of each node tries the last rank of each. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A window has two counters, and then a slice for each node that is long enough for the direct route. The
 * window is no shorter than a small job's would be, so that its registration meets the same limits. */
enum { COUNTER, KNOCKS, FIRST_SLICE, WORDS = 1 << 12, LEAST_WORDS = 2 << 20, TEXT = 160 };
enum { KNOCK_COUNT = 8, KNOCK_GAP_MS = 7, LONGEST_SLEEP_MS = 10000 };

struct place {
  char host[MPI_MAX_PROCESSOR_NAME];
  int first, last; /* Of the ranks of its node. */
  int last_rank;
};

static int rank, ranks;
static MPI_Win win;
static MPI_Aint slice = FIRST_SLICE;
static long pattern[WORDS], got[WORDS];

/* Transom's counters of what a job survives, but is slowed by. */
static struct setback {
  const char* counter;
  unsigned long long tolerated;
  const char* fault;
  MPI_T_pvar_handle handle;
} setbacks[] = {
    {"osc_transom_providers_passed_over", 0, "the best provider does not open on all ranks; see the warning",
     0},
    {"osc_transom_registration_failures", 0, "the provider refuses a registration; see the warning", 0},
    {"osc_transom_late_wakeups", KNOCK_COUNT / 2, "traffic does not wake the progress thread", 0}};
enum { SETBACKS = sizeof setbacks / sizeof *setbacks };
static MPI_T_pvar_session session;

static void give_up(const char* why) {
  fprintf(stderr, "FAILED: %s\n", why);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void start_counting(void) {
  int level = 0, index = 0, count = 0;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  MPI_T_pvar_session_create(&session);
  for (struct setback* one = setbacks; one != setbacks + SETBACKS; ++one) {
    if (MPI_T_pvar_get_index(one->counter, MPI_T_PVAR_CLASS_COUNTER, &index) != MPI_SUCCESS ||
        MPI_T_pvar_handle_alloc(session, index, NULL, &one->handle, &count) != MPI_SUCCESS) {
      give_up("Transom does not serve this MPI's windows");
    }
  }
}

static int report_own(const struct place* places, const char* fault) {
  printf("FAILED on %s (rank %d): %s\n", places[rank].host, rank, fault);
  fflush(stdout);
  return 1;
}

/* Returns the number of faults. */
static int report_setbacks(const struct place* places) {
  int faults = 0;
  for (struct setback* one = setbacks; one != setbacks + SETBACKS; ++one) {
    unsigned long long value = 0;
    MPI_T_pvar_read(session, one->handle, &value);
    if (value > one->tolerated) faults += report_own(places, one->fault);
  }
  MPI_T_pvar_session_free(&session);
  MPI_T_finalize();
  return faults;
}

static void sleep_ms(long milliseconds) { nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL); }

static struct place* find_places(void) {
  struct place mine = {"", 0, 0, rank};
  struct place* all = calloc(ranks, sizeof *all);
  MPI_Comm node = MPI_COMM_NULL;
  int length = 0, near = 0, size = 0;
  MPI_Get_processor_name(mine.host, &length);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &near);
  MPI_Comm_size(node, &size);
  MPI_Bcast(&mine.last_rank, 1, MPI_INT, size - 1, node);
  MPI_Comm_free(&node);
  mine.first = near == 0;
  mine.last = near == size - 1;
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, MPI_COMM_WORLD);
  return all;
}

/* Flushes the operation that has returned `code`. */
static int completes(const char* step, int code, int target, char* fault) {
  if (code == MPI_SUCCESS) code = MPI_Win_flush(target, win);
  if (code == MPI_SUCCESS) return 1;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(code, text, &length);
  snprintf(fault, TEXT, "%s: %.100s", step, text);
  return 0;
}

/* These leave `fault` empty if all goes well. */

static void try_put_and_get(int target, char* fault) {
  memset(got, 0, sizeof got);
  if (completes("put", MPI_Put(pattern, WORDS, MPI_LONG, target, slice, WORDS, MPI_LONG, win), target,
                fault) &&
      completes("get", MPI_Get(got, WORDS, MPI_LONG, target, slice, WORDS, MPI_LONG, win), target, fault) &&
      memcmp(got, pattern, sizeof got) != 0) {
    snprintf(fault, TEXT, "put and get: wrong data");
  }
}

static void try_atomics(int target, char* fault) {
  const long one = 1, never = -1;
  long before = -1, after = -1;
  if (completes("fetch_and_op", MPI_Fetch_and_op(&one, &before, MPI_LONG, target, COUNTER, MPI_SUM, win),
                target, fault) &&
      completes("compare_and_swap",
                MPI_Compare_and_swap(&one, &never, &after, MPI_LONG, target, COUNTER, win), target, fault) &&
      (before < 0 || after <= before)) {
    snprintf(fault, TEXT, "atomics: wrong data");
  }
}

/* Returns the number of pairs that have failed. */
static int try_hosts(const struct place* places) {
  int failures = 0;
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  /* All are asked first, so that their timeouts run side by side. */
  MPI_Request request = MPI_REQUEST_NULL;
  long* counts = calloc(ranks, sizeof *counts);
  for (int target = 0; target < ranks; ++target) {
    if (places[target].last &&
        MPI_Rget_accumulate(NULL, 0, MPI_LONG, &counts[target], 1, MPI_LONG, target, COUNTER, 1, MPI_LONG,
                            MPI_NO_OP, win, &request) == MPI_SUCCESS) {
      MPI_Request_free(&request);
    }
  }
  for (int step = 0; step < ranks; ++step) {
    const int target = (rank + step) % ranks;
    if (!places[target].last) continue;
    char fault[TEXT] = "";
    try_put_and_get(target, fault);
    if (*fault == '\0') try_atomics(target, fault);
    if (*fault == '\0') continue;
    printf("FAILED from %s (rank %d) to %s (rank %d): %s\n", places[rank].host, rank, places[target].host,
           target, fault);
    fflush(stdout);
    ++failures;
  }
  MPI_Win_unlock_all(win);
  free(counts);
  return failures;
}

/* The last rank of a node sleeps outside MPI, while the first rank of the node before it knocks: sends
 * accumulates. Returns the number of faults. */
static int try_sleeper(const struct place* places, int knocker, int sleeper, const volatile double* knocks) {
  const double one = 1;
  char fault[TEXT] = "";
  if (knocker == sleeper) return 0;
  for (int i = 0; rank == knocker && i < KNOCK_COUNT && *fault == '\0'; ++i) {
    sleep_ms(KNOCK_GAP_MS);
    completes("accumulate", MPI_Accumulate(&one, 1, MPI_DOUBLE, sleeper, KNOCKS, 1, MPI_DOUBLE, MPI_SUM, win),
              sleeper, fault);
  }
  for (int slept = 0; rank == sleeper && *knocks != KNOCK_COUNT && *fault == '\0'; slept += KNOCK_GAP_MS) {
    sleep_ms(KNOCK_GAP_MS);
    if (slept > LONGEST_SLEEP_MS)
      snprintf(fault, TEXT, "operations are not served while the rank is outside MPI");
  }
  return *fault != '\0' ? report_own(places, fault) : 0;
}

/* Adjacent nodes take different turns, since none can knock while it sleeps. */
static int try_sleepers(const struct place* places, int hosts, const volatile double* knocks) {
  int* firsts = calloc(hosts, sizeof *firsts);
  for (int other = 0, host = 0; other < ranks; ++other) {
    if (places[other].first) firsts[host++] = other;
  }
  int faults = 0;
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  for (int turn = 0; turn < 3; ++turn) {
    for (int host = 0; host < hosts; ++host) {
      if (turn == (host == hosts - 1 ? 2 : host % 2))
        faults +=
            try_sleeper(places, firsts[(host + hosts - 1) % hosts], places[firsts[host]].last_rank, knocks);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Win_unlock_all(win);
  free(firsts);
  return faults;
}

int main(int argc, char** argv) {
  setenv("TRANSOM_PEER_TIMEOUT", "10s", 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  struct place* places = find_places();
  start_counting();
  for (int i = 0; i < WORDS; ++i) pattern[i] = 0x0101010101L * i + 1;

  MPI_Aint words = FIRST_SLICE;
  for (int other = 0; other < ranks; ++other) {
    if (other == rank) slice = words;
    if (places[other].first) words += WORDS;
  }
  if (!places[rank].last || words < LEAST_WORDS) words = LEAST_WORDS;
  long* memory = calloc(words, sizeof *memory);
  MPI_Win_create(memory, words * (MPI_Aint)sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD,
                 &win);
  MPI_Win_set_name(win, "check");
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  char provider[64] = "";
  int found = 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, "transom_provider", sizeof provider - 1, provider, &found);
  MPI_Info_free(&info);
  if (!found) give_up("Transom does not serve this MPI's windows");

  int totals[] = {places[rank].first, places[rank].first ? try_hosts(places) : 0};
  MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const long pairs = (long)totals[0] * totals[0];
  int faults = totals[1] == 0 ? try_sleepers(places, totals[0], (const double*)&memory[KNOCKS]) : 0;
  faults += report_setbacks(places);
  MPI_Allreduce(MPI_IN_PLACE, &faults, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("%ld of %ld pairs of hosts work, over %s%s\n", pairs - totals[1], pairs, provider,
           faults != 0 ? ", but not as they should" : "");
  }
  free(places);
  if (totals[1] == 0) MPI_Win_free(&win); /* Otherwise that would wait out the timeouts again. */
  MPI_Finalize();
  free(memory);
  return totals[1] != 0 || faults != 0;
}
