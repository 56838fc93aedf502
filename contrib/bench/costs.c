/* What RMA costs beside its own latency. Prints `NAME=value` lines.
 *
 *   costs threads    2 ranks: millions of puts a second from one thread and from two, on one window
 *   costs plain      2 ranks: MPI_Init, the threads that run, and a two-sided round trip
 *   costs window     the same with an idle window open
 *   costs scale      any ranks: time and memory for windows, a fence and lock_all, on the last rank */
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_THREADS = 2, LINE_WORDS = 32, SAMPLES = 50000, WINDOWS = 20, FENCES = 10 };

static int rank, ranks;
static MPI_Win win;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static long status_field(const char* name) {
  char line[256];
  long value = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status) != NULL) {
    if (strncmp(line, name, strlen(name)) == 0) value = strtol(line + strlen(name), NULL, 10);
  }
  fclose(status);
  return value;
}

static MPI_Win open_window(void) {
  long* base = NULL;
  MPI_Win opened = MPI_WIN_NULL;
  MPI_Win_allocate(MOST_THREADS * LINE_WORDS * sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &base, &opened);
  return opened;
}

struct worker {
  pthread_t thread;
  int index, per_flush;
  double rate;
};

static void* keep_putting(void* argument) {
  struct worker* worker = argument;
  const double start = now();
  long puts = 0;
  while (now() - start < 0.2) {
    for (int i = 1; i <= 1024; i++, puts++) {
      MPI_Put(&puts, 1, MPI_LONG, 1, worker->index * LINE_WORDS, 1, MPI_LONG, win);
      if (i % worker->per_flush == 0) MPI_Win_flush(1, win);
    }
  }
  worker->rate = puts / (now() - start);
  return NULL;
}

static void time_threads(const char* name, int threads, int per_flush) {
  struct worker workers[MOST_THREADS];
  double rate = 0;
  for (int i = 0; i < threads; i++) {
    workers[i] = (struct worker){.index = i, .per_flush = per_flush};
    pthread_create(&workers[i].thread, NULL, keep_putting, &workers[i]);
  }
  for (int i = 0; i < threads; i++) pthread_join(workers[i].thread, NULL), rate += workers[i].rate;
  printf("%s_%d=%.4g\n", name, threads, rate / 1e6);
}

/* The target sleeps, and leaves the cores to the origin. */
static void threads(void) {
  win = open_window();
  MPI_Win_lock_all(0, win);
  for (int count = 1; rank == 0 && count <= MOST_THREADS; count++) {
    time_threads("flushed_puts", count, 1);
    time_threads("burst_puts", count, 1024);
  }
  if (rank != 0) nanosleep(&(struct timespec){1, 200000000}, NULL);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void two_sided(int with_window, double init_seconds) {
  static double seconds[SAMPLES];
  long word = 0;
  if (with_window) win = open_window();
  nanosleep(&(struct timespec){0, 100000000}, NULL); /* A window that has just been made is not idle. */
  for (int i = 0; i < SAMPLES; i++) {
    const double start = now();
    if (rank == 0) MPI_Send(&word, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&word, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
    seconds[i] = now() - start;
  }
  qsort(seconds, SAMPLES, sizeof *seconds, ascending);
  if (rank == 0)
    printf("init_ms=%.1f\nthreads=%ld\nround_trip_us=%.3f\n", init_seconds * 1e3, status_field("Threads:"),
           seconds[SAMPLES / 2] * 1e6);
  if (with_window) MPI_Win_free(&win);
}

/* Prints what has been used since the last call. */
static void note(const char* name, int times) {
  static double start;
  static long heap;
  const struct mallinfo2 memory = mallinfo2();
  if (name != NULL && rank == ranks - 1) {
    printf("%s_ms=%.3g\n%s_kib=%.1f\n", name, (now() - start) * 1e3 / times, name,
           ((long)(memory.uordblks + memory.hblkhd) - heap) / 1024.0 / times);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const struct mallinfo2 after = mallinfo2();
  heap = (long)(after.uordblks + after.hblkhd);
  start = now();
}

static void scale(void) {
  MPI_Win more[WINDOWS];
  note(NULL, 1);
  win = open_window();
  note("first_window", 1);
  for (int i = 0; i < WINDOWS; i++) more[i] = open_window();
  note("next_window", WINDOWS);
  MPI_Win_fence(0, win);
  note("first_fence", 1);
  for (int i = 0; i < FENCES; i++) MPI_Win_fence(0, win);
  note("next_fence", FENCES);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win), MPI_Win_unlock_all(win);
  note("lock_all_nocheck", 1);
  MPI_Win_lock_all(0, win), MPI_Win_unlock_all(win);
  note("first_lock_all", 1);
  MPI_Win_lock_all(0, win), MPI_Win_unlock_all(win);
  note("next_lock_all", 1);
  for (int i = 0; i < WINDOWS; i++) MPI_Win_free(&more[i]);
  MPI_Win_free(&win);
}

int main(int argc, char** argv) {
  const char* mode = argc == 2 ? argv[1] : "";
  const double start = now();
  int level = 0;
  MPI_Init_thread(&argc, &argv, strcmp(mode, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &level);
  const double init_seconds = now() - start;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (strcmp(mode, "scale") == 0) {
    scale();
  } else if (ranks == 2 && strcmp(mode, "threads") == 0) {
    threads();
  } else if (ranks == 2 && (strcmp(mode, "plain") == 0 || strcmp(mode, "window") == 0)) {
    two_sided(strcmp(mode, "window") == 0, init_seconds);
  } else {
    if (rank == 0) fprintf(stderr, "usage: costs scale; or on 2 ranks: costs threads|plain|window\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
  return 0;
}
