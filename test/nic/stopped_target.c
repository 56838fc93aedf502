/* 2 ranks that share a process table, on real verbs. Puts and gets of any size must complete while their
 * target is stopped, on each flavor of window. Each runs once beforehand, to make contact. */
#include <unistd.h>

#include "../rma/counters.h"

enum { MOST = 1 << 18, PATIENCE_S = 10 };

static char source[MOST], sink[MOST];
static int target;
static volatile sig_atomic_t woken;

static void wake(int number) {
  (void)number;
  woken = 1;
  kill(target, SIGCONT);
}

static void move(const struct window* on, int put, int bytes) {
  if (put) memset(source, source[0] + 1, bytes);
  memset(sink, 0, bytes);
  put ? MPI_Put(source, bytes, MPI_CHAR, 1, on->at[1], bytes, MPI_CHAR, on->win)
      : MPI_Get(sink, bytes, MPI_CHAR, 1, on->at[1], bytes, MPI_CHAR, on->win);
  MPI_Win_flush(1, on->win);
  CHECK(put || memcmp(source, sink, bytes) == 0);
}

static void move_all_sizes(const struct window* on) {
  static const int sizes[] = {8, 512, 4096, 16384, MOST};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) move(on, 1, sizes[i]), move(on, 0, sizes[i]);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  target = pid_of(1);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART}, NULL);
  struct counter writes = start_counter("osc_transom_fi_writes");
  struct counter reads = start_counter("osc_transom_fi_reads");
  struct counter confirmations = start_counter("osc_transom_confirming_reads");
  for (int flavor = CREATE; flavor <= DYNAMIC; ++flavor) {
    struct window on = open_window(flavor, MOST);
    if (rank == 0) {
      MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
      move_all_sizes(&on);
      kill(target, SIGSTOP);
      pause_ms(200);
      alarm(PATIENCE_S);
      reset_counter(&writes), reset_counter(&reads), reset_counter(&confirmations);
      move_all_sizes(&on);
      alarm(0);
      CHECK(!woken);
      CHECK(counted(writes) == 5 && counted(reads) == 5 && counted(confirmations) == 5);
      kill(target, SIGCONT);
      MPI_Win_unlock_all(on.win);
    }
    close_window(&on);
  }
  stop_counter(&writes), stop_counter(&reads), stop_counter(&confirmations);
  return finish_test();
}
