/* What RMA costs beside its own latency. Prints `NAME=value` lines.
 *
 *   costs threads    2 ranks: millions of puts a second from one thread and from two, on one window
 *   costs plain      2 ranks: MPI_Init, the threads that run, and a two-sided round trip
 *   costs window     the same with an idle window open
 *   costs scale      any ranks: time and memory for windows, a fence and lock_all, on the last rank
 *   costs pair       any ranks: microseconds between two ranks of one host, while all others sleep
 *   costs computing  2 ranks: microseconds for one get a millisecond, on a target that waits or computes
 *   costs leaving    2 ranks: mean microseconds for a get from a target that has just left a long wait */
#define _GNU_SOURCE
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench.h"

enum { MOST_THREADS = 2, LINE_WORDS = 32, SAMPLES = 50000, WINDOWS = 20, FENCES = 10 };

static int ranks;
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

static double median_us(double* seconds, int count) {
  qsort(seconds, count, sizeof *seconds, ascending);
  return seconds[count / 2] * 1e6;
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
  if (rank == 0)
    printf("init_ms=%.1f\nthreads=%ld\nround_trip_us=%.3f\n", init_seconds * 1e3, status_field("Threads:"),
           median_us(seconds, SAMPLES));
  if (with_window) MPI_Win_free(&win);
}

static double timed_get(int target) {
  long word = 0;
  const double start = now();
  MPI_Get(&word, 1, MPI_LONG, target, 0, 1, MPI_LONG, win);
  MPI_Win_flush(target, win);
  return now() - start;
}

static double timed_pscw(MPI_Group partner) {
  const double start = now();
  MPI_Win_post(partner, 0, win);
  MPI_Win_start(partner, 0, win);
  MPI_Win_complete(win);
  MPI_Win_wait(win);
  return now() - start;
}

static void time_pair(MPI_Comm node, int place) {
  static double seconds[SAMPLES];
  const int other_place = 1 - place;
  int other = 0;
  cpu_set_t core;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group partner = MPI_GROUP_NULL;
  CPU_ZERO(&core);
  CPU_SET(place, &core);
  sched_setaffinity(0, sizeof core, &core);
  MPI_Comm_group(node, &group);
  MPI_Group_incl(group, 1, &other_place, &partner);
  MPI_Sendrecv(&rank, 1, MPI_INT, other_place, 0, &other, 1, MPI_INT, other_place, 0, node,
               MPI_STATUS_IGNORE);
  for (int i = 0; i < SAMPLES; i++) seconds[i] = timed_pscw(partner);
  if (rank == 0) printf("pscw_us=%.3f\n", median_us(seconds, SAMPLES));
  MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win);
  for (int i = 0; i < SAMPLES; i++) seconds[i] = timed_get(other);
  MPI_Win_unlock(other, win);
  if (rank == 0) printf("get_us=%.3f\n", median_us(seconds, SAMPLES));
  MPI_Group_free(&partner);
  MPI_Group_free(&group);
}

/* The window is a created one, so that a get needs its target's engine. */
static void pair(void) {
  static long word;
  int place = 0;
  int first = rank;
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &place);
  MPI_Bcast(&first, 1, MPI_INT, 0, node);
  MPI_Win_create(&word, sizeof word, sizeof word, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  if (first == 0 && place < 2) time_pair(node, place);
  MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  for (int done = 0; MPI_Test(&barrier, &done, MPI_STATUS_IGNORE), !done;)
    nanosleep(&(struct timespec){0, 20000000}, NULL);
  MPI_Win_free(&win);
  MPI_Comm_free(&node);
}

static void compute_until(double end) {
  while (now() < end) {
  }
}

static void computing(void) {
  enum { GETS = 400 };
  double seconds[GETS];
  win = open_window();
  MPI_Win_lock_all(0, win);
  for (int computes = 0; computes <= 1; computes++) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && computes) compute_until(now() + 1.5e-3 * GETS);
    for (int i = 0; rank == 0 && i < GETS; i++) {
      compute_until(now() + 1e-3);
      seconds[i] = timed_get(1);
    }
    if (rank == 0) printf("%s_us=%.1f\n", computes ? "computing" : "waiting", median_us(seconds, GETS));
  }
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

static void locked_get(char* into, int bytes) {
  MPI_Win_lock(MPI_LOCK_SHARED, 1, MPI_MODE_NOCHECK, win);
  MPI_Get(into, bytes, MPI_CHAR, 1, 0, bytes, MPI_CHAR, win);
  MPI_Win_unlock(1, win);
}

static void leaving(void) {
  enum { GETS = 60, BYTES = 16 << 10 };
  static char memory[BYTES], got[BYTES];
  MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  for (int bytes = 8; bytes <= BYTES; bytes *= BYTES / 8) {
    double seconds = 0;
    for (int i = 0; i < GETS; i++) {
      if (rank == 0) {
        /* Traffic during the target's wait sends its progress thread to nap. */
        compute_until(now() + 1e-3);
        locked_get(got, 8);
        compute_until(now() + 6e-3 + 2e-3 * i / GETS);
      }
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = now();
      if (rank == 0) {
        compute_until(start + 2e-6);
        locked_get(got, bytes);
        seconds += now() - start;
      }
      compute_until(start + 3e-3);
    }
    if (rank == 0) printf("get_%d_us=%.1f\n", bytes, seconds / GETS * 1e6);
  }
  MPI_Win_free(&win);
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
  } else if (strcmp(mode, "pair") == 0) {
    pair();
  } else if (ranks == 2 && strcmp(mode, "computing") == 0) {
    computing();
  } else if (ranks == 2 && strcmp(mode, "leaving") == 0) {
    leaving();
  } else if (ranks == 2 && strcmp(mode, "threads") == 0) {
    threads();
  } else if (ranks == 2 && (strcmp(mode, "plain") == 0 || strcmp(mode, "window") == 0)) {
    two_sided(strcmp(mode, "window") == 0, init_seconds);
  } else {
    if (rank == 0)
      fprintf(stderr,
              "usage: costs scale|pair; or on 2 ranks: costs threads|plain|window|computing|leaving\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
  return 0;
}
