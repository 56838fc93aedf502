/* Races that depend on the order among OpenMP's threads, marked as in racy.c, and the same code with its
 * cure. Built with ThreadSanitizer. */
#include "common.h"

int omp_get_thread_num(void); /* Only GCC has the header. */

static void fetch(int word) {
  MPI_Get(base + word, 1, MPI_INT, 1, 100, 1, MPI_INT, win); /* @Team @Task */
  MPI_Win_flush_local(1, win);
}

static void within_a_rank(void) {
  if (rank != 0) return;
  int ready = 0;
#pragma omp parallel num_threads(2)
  {
    const int first = omp_get_thread_num() == 0;
    int seen = 0;
    if (first) fetch(0);
    if (!first) sink = base[0]; /* @Team */
#pragma omp barrier
    if (!first) sink = base[0];
    if (first) fetch(1), __atomic_store_n(&ready, 1, __ATOMIC_RELEASE);
    while (!__atomic_load_n(&ready, __ATOMIC_ACQUIRE)) pause_ms(1);
    seen += base[1];
#pragma omp critical
    fetch(2);
#pragma omp barrier
#pragma omp single
    {
#pragma omp task
      fetch(3);
      pause_ms(100);   /* The other thread takes the task. */
      seen += base[3]; /* @Task */
#pragma omp taskwait
      seen += base[3];
    }
    CHECK(seen == 0);
  }
  sink = base[2];
}

static void across_ranks(void) {
  const int values[4] = {0};
  if (rank == 0) {
    MPI_Put(values, 4, MPI_INT, 1, 0, 4, MPI_INT, win); /* @Receiver */
    MPI_Win_flush(1, win);
    tell(1, 0);
  }
  if (rank != 1) return;
#pragma omp parallel num_threads(2)
  {
#pragma omp sections
    {
#pragma omp section
      hear(0, 0);
#pragma omp section
      sink = base[0]; /* @Receiver */
    }
    CHECK(base[0] == 0);
  }
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_MULTIPLE);
  run_case(within_a_rank, 1);
  run_case(across_ranks, 1);
  return finish_test();
}
