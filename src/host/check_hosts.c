/* The MPI program behind `transom-info --check`. The first rank of each host tries the last rank of each. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A window has a counter, and then a slice for each host that is long enough for the direct route. */
enum { COUNTER, FIRST_SLICE, WORDS = 1 << 12, TEXT = 160 };

struct place {
  char host[MPI_MAX_PROCESSOR_NAME];
  int first, last; /* Of the ranks of its host. */
};

static int rank, ranks;
static MPI_Win win;
static MPI_Aint slice = FIRST_SLICE;
static long pattern[WORDS], got[WORDS];

static struct place* find_places(void) {
  struct place mine = {"", 0, 0};
  struct place* all = calloc(ranks, sizeof *all);
  MPI_Comm node = MPI_COMM_NULL;
  int length = 0, near = 0, size = 0;
  MPI_Get_processor_name(mine.host, &length);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &near);
  MPI_Comm_size(node, &size);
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

/* Gives the number of pairs that have failed. */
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

int main(int argc, char** argv) {
  setenv("TRANSOM_PEER_TIMEOUT", "10s", 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  struct place* places = find_places();
  for (int i = 0; i < WORDS; ++i) pattern[i] = 0x0101010101L * i + 1;

  MPI_Aint words = FIRST_SLICE;
  for (int other = 0; other < ranks; ++other) {
    if (other == rank) slice = words;
    if (places[other].first) words += WORDS;
  }
  if (!places[rank].last) words = 1;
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
  if (!found) {
    fputs("FAILED: Transom does not serve this MPI's windows\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  int totals[] = {places[rank].first, places[rank].first ? try_hosts(places) : 0};
  MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const long pairs = (long)totals[0] * totals[0];
  if (rank == 0) printf("%ld of %ld pairs of hosts work, over %s\n", pairs - totals[1], pairs, provider);
  free(places);
  if (totals[1] == 0) MPI_Win_free(&win); /* Otherwise that would wait out the timeouts again. */
  MPI_Finalize();
  free(memory);
  return totals[1] != 0;
}
