/* Shared by the stress programs: clocks, memory figures, error reports and a watchdog.
 *
 * Include it first. Every program ends its standard output with one line of name=value pairs, starting
 * "outcome=".
 */
#ifndef STRESS_H
#define STRESS_H

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../rma/test.h"

enum { EXIT_WRONG = 1, EXIT_USAGE = 2, EXIT_GAVE_UP = 3, EXIT_MPI_ERROR = 4 };

static inline double seconds_on(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static inline double now(void) { return seconds_on(CLOCK_MONOTONIC); }

/* Sleeps, making no MPI calls. */
static inline void pause_for(double seconds) {
  struct timespec t = {(time_t)seconds, (long)(1e9 * (seconds - (time_t)seconds))};
  while (nanosleep(&t, &t) && errno == EINTR) {
  }
}

/* A field of /proc/self/status, in MiB: "VmRSS:" (resident now) or "VmHWM:" (its peak). */
static inline double status_mib(const char* field) {
  char line[256];
  double kib = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status))
    if (!strncmp(line, field, strlen(field))) kib = atof(line + strlen(field));
  if (status) fclose(status);
  return kib / 1024;
}

/* The position of word in a NULL-terminated list, or -1. */
static inline int choice(const char* word, const char* const* list) {
  for (int i = 0; word && list[i]; i++)
    if (!strcmp(word, list[i])) return i;
  return -1;
}

static inline void start_mpi(int* argc, char*** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  start_test(argc, argv, MPI_THREAD_SINGLE);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static inline void require(bool condition, const char* usage) {
  if (condition) return;
  if (rank == 0) fprintf(stderr, "usage: %s\n", usage);
  MPI_Finalize();
  exit(EXIT_USAGE);
}

/* True on a private test host: one named hN whose eth0 has the address 10.77.0.N. */
static inline bool on_test_host(int n) {
  char name[64] = "", expected[16];
  snprintf(expected, sizeof expected, "h%d", n);
  struct ifaddrs* all;
  if (gethostname(name, sizeof name - 1) || strcmp(name, expected) || getifaddrs(&all)) return false;
  bool found = false;
  for (struct ifaddrs* a = all; a; a = a->ifa_next)
    if (a->ifa_addr && a->ifa_addr->sa_family == AF_INET && !strcmp(a->ifa_name, "eth0"))
      found |= ntohl(((struct sockaddr_in*)a->ifa_addr)->sin_addr.s_addr) == 0x0a4d0000u + n;
  freeifaddrs(all);
  return found;
}

static inline const char* class_name(int code) {
  static char other[32];
  const int class = class_of(code);
#define NAME(c) \
  if (class == c) return #c
  NAME(MPI_SUCCESS);
  NAME(MPI_ERR_ARG);
  NAME(MPI_ERR_DISP);
  NAME(MPI_ERR_INTERN);
  NAME(MPI_ERR_NO_MEM);
  NAME(MPI_ERR_OTHER);
  NAME(MPI_ERR_RANK);
  NAME(MPI_ERR_RMA_ATTACH);
  NAME(MPI_ERR_RMA_CONFLICT);
  NAME(MPI_ERR_RMA_RANGE);
  NAME(MPI_ERR_RMA_SYNC);
  NAME(MPI_ERR_UNKNOWN);
  NAME(MPI_ERR_WIN);
#undef NAME
  snprintf(other, sizeof other, "class_%d", class);
  return other;
}

/* What this rank is doing, for the watchdog and for error reports. */
static const char* _Atomic current_call = "none";
static _Atomic long steps_done;
static _Atomic double watch_started;

static inline int call_name_length(const char* call) { return (int)strcspn(call, "("); }

static inline void print_error_text(int code) {
  char text[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, text, &length);
  printf("rank %d: error text: %s\n", rank, text);
}

static inline void print_stop(const char* outcome, const char* class) {
  const char* call = current_call;
  printf("outcome=%s rank=%d call=%.*s class=%s after_s=%.2f steps_done=%ld peak_rss_mib=%.0f\n", outcome,
         rank, call_name_length(call), call, class, now() - watch_started, (long)steps_done,
         status_mib("VmHWM:"));
}

/* TRY makes an MPI call and gives its code. MUST reports a failed call and ends the process. */
#define TRY(call) (entering(#call), (call))
#define MUST(call) must((entering(#call), (call)))

static inline void entering(const char* call) { current_call = call; }

static inline void must(int code) {
  if (code == MPI_SUCCESS) return;
  print_error_text(code);
  print_stop("error", class_name(code));
  _exit(EXIT_MPI_ERROR);
}

static inline void* watchdog(void* limit) {
  enum { MEMORY_LIMIT_MIB = 1024 };
  bool too_big = false;
  while (!too_big && now() - watch_started < *(double*)limit) {
    pause_for(0.25);
    too_big = status_mib("VmRSS:") > MEMORY_LIMIT_MIB;
  }
  print_stop(too_big ? "memory_limit" : "unfinished", "none");
  pause_for(0.5); /* lets the other ranks report before the launcher ends them */
  _exit(EXIT_GAVE_UP);
}

/* Ends the process, naming the call it is in, after `seconds` (or $STRESS_LIMIT_S) or at 1 GiB.
 * The thread makes no MPI calls. */
static inline void start_watchdog(double seconds) {
  static double limit;
  const char* override = getenv("STRESS_LIMIT_S");
  pthread_t thread;
  limit = override ? atof(override) : seconds;
  watch_started = now();
  pthread_create(&thread, NULL, watchdog, &limit);
  pthread_detach(thread);
}

/* A zeroed window of `count` 64-bit words per rank that returns its errors. */
static inline MPI_Win word_window(int count, int64_t** words) {
  MPI_Win win;
  *words = calloc(count, sizeof **words);
  MUST(MPI_Win_create(*words, count * sizeof **words, sizeof **words, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
  MUST(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  return win;
}

/* Reads a word of this rank's own window, outside any epoch. */
static inline int64_t own_word(MPI_Win win, const int64_t* word) {
  MUST(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
  int64_t value = *word;
  MUST(MPI_Win_unlock(rank, win));
  return value;
}

#endif
