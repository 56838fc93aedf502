/* How long does a one-sided operation take while its target computes?
 *
 *   mpicc -O2 busy_target.c -o busy_target
 *   mpirun -n 2 ./busy_target
 *   mpirun -n 2 transom-run ./busy_target
 *
 * Rank 1 computes for a second without calling MPI. Meanwhile rank 0 increments a counter there. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TARGET = 1, MOST_SAMPLES = 1000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void spin_for(double seconds) {
  for (const double end = now() + seconds; now() < end;) {
  }
}

static double timed_increment(MPI_Win win) {
  const long one = 1;
  long old = 0;
  const double start = now();
  MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win);
  MPI_Fetch_and_op(&one, &old, MPI_LONG, TARGET, 0, MPI_SUM, win);
  MPI_Win_unlock(TARGET, win);
  return now() - start;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void measure(MPI_Win win) {
  static double seconds[MOST_SAMPLES];
  int count = 0;
  spin_for(0.05);
  for (const double end = now() + 0.8; count == 0 || (count < MOST_SAMPLES && now() < end); spin_for(0.001)) {
    seconds[count++] = timed_increment(win);
  }
  qsort(seconds, count, sizeof *seconds, ascending);

  char provider[64] = "";
  int served = 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, "transom_provider", sizeof provider - 1, provider, &served);
  MPI_Info_free(&info);
  printf("%s%s: median %.0f microseconds (%d finished while the target computed or as it stopped)\n",
         served ? "Transom over " : "The MPI's own RMA", provider, 1e6 * seconds[count / 2], count);
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks < 2) {
    fputs("busy_target needs 2 ranks\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }

  long counter = 0;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(&counter, sizeof counter, sizeof counter, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  if (rank == 0) timed_increment(win); /* Makes the connection. */
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) measure(win);
  if (rank == TARGET) spin_for(1);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
