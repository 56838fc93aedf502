/* Exclusive and shared lockers contend for rank 0's window for 4 s.
 *
 * usage: mpiexec -n 6 lock_fairness [WRITERS [all]]     (default 2; with `all`, readers use MPI_Win_lock_all)
 *
 * Ranks 1..WRITERS lock exclusively and increment a counter without atomics; the rest lock shared
 * and check that it stands still. Each holds the lock for 5 ms and asks again at once.
 * A wait runs from MPI_Win_lock to the end of the first flush, because locks may be taken lazily.
 * min_max_share is the fewest turns any rank had over the most: 1 is even, 0 is starvation.
 */
#include "stress.h"

static const double RUN_S = 4, HOLD_S = 0.005;
static bool readers_lock_all;

struct tally {
  double turns, worst_wait, changes_seen;
};

static int64_t read_counter(MPI_Win win) {
  int64_t value;
  MUST(MPI_Get(&value, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, win));
  MUST(MPI_Win_flush(0, win));
  return value;
}

static struct tally contend(MPI_Win win, bool writer) {
  struct tally tally = {0};
  for (double end = now() + RUN_S, asked; (asked = now()) < end; steps_done = ++tally.turns) {
    const bool all = readers_lock_all && !writer;
    MUST(all ? MPI_Win_lock_all(0, win)
             : MPI_Win_lock(writer ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, win));
    int64_t value = read_counter(win), next = value + 1;
    double wait = now() - asked;
    if (wait > tally.worst_wait) tally.worst_wait = wait;
    pause_for(HOLD_S);
    if (writer)
      MUST(MPI_Put(&next, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, win));
    else
      tally.changes_seen += read_counter(win) != value;
    MUST(all ? MPI_Win_unlock_all(win) : MPI_Win_unlock(0, win));
  }
  return tally;
}

/* Prints the figures; gives true if the lock failed to exclude. */
static bool report(const struct tally* all, int writers, int64_t final) {
  double fewest = all[1].turns, most = 0, worst[2] = {0}, increments = 0, changes_seen = 0;
  for (int r = 1; r < ranks; r++) {
    bool writer = r <= writers;
    printf("rank=%d lock=%s turns=%.0f worst_wait_ms=%.0f\n", r, writer ? "exclusive" : "shared",
           all[r].turns, 1e3 * all[r].worst_wait);
    if (all[r].turns < fewest) fewest = all[r].turns;
    if (all[r].turns > most) most = all[r].turns;
    if (all[r].worst_wait > worst[writer]) worst[writer] = all[r].worst_wait;
    if (writer) increments += all[r].turns;
    changes_seen += all[r].changes_seen;
  }
  bool wrong = final != increments || changes_seen;
  printf("outcome=%s worst_exclusive_ms=%.0f worst_shared_ms=%.0f min_max_share=%.3f\n",
         wrong ? "wrong" : "ok", 1e3 * worst[true], 1e3 * worst[false], fewest / most);
  return wrong;
}

int main(int argc, char** argv) {
  start_mpi(&argc, &argv);
  int writers = argc > 1 ? atoi(argv[1]) : 2;
  readers_lock_all = argc > 2;
  require(ranks > 2 && writers >= 0 && writers < ranks, "mpiexec -n 6 lock_fairness [WRITERS [all]]");
  start_watchdog(12);

  int64_t* counter;
  MPI_Win win = word_window(1, &counter);
  MUST(MPI_Barrier(MPI_COMM_WORLD));
  struct tally mine = {0}, all[ranks];
  if (rank != 0) mine = contend(win, rank <= writers);
  MUST(MPI_Gather(&mine, 3, MPI_DOUBLE, all, 3, MPI_DOUBLE, 0, MPI_COMM_WORLD));
  int64_t final = own_word(win, counter);
  MUST(MPI_Win_free(&win));
  bool wrong = rank == 0 && report(all, writers, final);
  MUST(MPI_Finalize());
  return wrong ? EXIT_WRONG : 0;
}
