/* Every other rank floods rank 0 with 8-byte operations, with no flush, while rank 0 is slow.
 *
 * usage: mpiexec -n 8 incast accumulate|get [OPERATIONS_PER_RANK]     (default 200000)
 *
 * Rank 0 enters MPI only once every 10 ms for the first 2 s, and freely after that.
 * Reports the time until all origins have unlocked, and the growth of peak resident memory.
 * Run it at two sizes to see whether memory grows with the backlog.
 */
#include "stress.h"

enum { WORDS = 1024 };
enum { ACCUMULATE, GET };
static const char* const operations[] = {"accumulate", "get", NULL};
static const double SLOW_S = 2, POLL_GAP_S = 0.01;

static void flood(MPI_Win win, int operation, long count, int64_t* got) {
  static const int64_t one = 1;
  MUST(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
  for (long i = 0; i < count; steps_done = ++i) {
    if (operation == GET)
      MUST(MPI_Get(&got[i], 1, MPI_INT64_T, 0, i % WORDS, 1, MPI_INT64_T, win));
    else
      MUST(MPI_Accumulate(&one, 1, MPI_INT64_T, 0, i % WORDS, 1, MPI_INT64_T, MPI_SUM, win));
  }
  MUST(MPI_Win_unlock(0, win));
}

/* Waits for the request: slowly on rank 0, and elsewhere without taking a core from the others. */
static void wait_until_all_done(MPI_Request request, double start) {
  for (int done = 0; !done;) {
    MUST(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    if (rank != 0 || now() - start < SLOW_S) pause_for(POLL_GAP_S);
  }
}

int main(int argc, char** argv) {
  start_mpi(&argc, &argv);
  int operation = choice(argv[1], operations);
  long count = argc > 2 ? atol(argv[2]) : 200000;
  require(ranks > 1 && operation >= 0 && count > 0,
          "mpiexec -n 8 incast accumulate|get [OPERATIONS_PER_RANK]");
  start_watchdog(30);

  int64_t *words, *got = malloc(count * sizeof *got), wrong = 0;
  memset(got, 0xff, count * sizeof *got);
  MPI_Win win = word_window(WORDS, &words);
  MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win));
  for (int i = 0; i < WORDS; i++) words[i] = i;
  MUST(MPI_Win_unlock(rank, win));
  MUST(MPI_Barrier(MPI_COMM_WORLD));
  if (rank != 0) flood(win, GET, 1, got); /* sets up the connections */
  MUST(MPI_Barrier(MPI_COMM_WORLD));

  double before = status_mib("VmRSS:"), start = now();
  MPI_Request all_done;
  if (rank != 0) flood(win, operation, count, got);
  double elapsed = rank != 0 ? now() - start : 0;
  MUST(MPI_Ibarrier(MPI_COMM_WORLD, &all_done));
  wait_until_all_done(all_done, start);
  double growth = status_mib("VmHWM:") - before;

  if (operation == GET && rank != 0)
    for (long i = 0; i < count; i++) wrong += got[i] != i % WORDS;
  if (operation == ACCUMULATE && rank == 0)
    for (int i = 0; i < WORDS; i++)
      wrong += own_word(win, &words[i]) != i + (ranks - 1) * (count / WORDS + (i < count % WORDS));

  double origins[] = {elapsed, rank != 0 ? growth : 0};
  MUST(MPI_Allreduce(MPI_IN_PLACE, origins, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD));
  MUST(MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD));
  MUST(MPI_Win_free(&win));
  if (rank == 0)
    printf("outcome=%s seconds=%.2f origin_growth_mib=%.1f target_growth_mib=%.1f\n", wrong ? "wrong" : "ok",
           origins[0], origins[1], growth);
  MUST(MPI_Finalize());
  return wrong ? EXIT_WRONG : 0;
}
