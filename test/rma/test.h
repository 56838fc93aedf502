/* Shared by the test programs, in C and C++. A program prints "ok" if no check failed on any rank. */
#ifndef TRANSOM_TEST_H
#define TRANSOM_TEST_H

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "memory.h"

#ifdef MPI_ABI_VERSION
/* Intel MPI's draft of the standard ABI has the values of two error handlers the other way round than the
 * header that the tests are built with. */
static inline MPI_Errhandler first_handler_of_files(void) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
  return handler;
}
static inline MPI_Errhandler aborting_handler(void) {
  return first_handler_of_files() == MPI_ERRORS_RETURN ? MPI_ERRORS_ABORT : MPI_ERRORS_RETURN;
}
#undef MPI_ERRORS_ABORT
#define MPI_ERRORS_ABORT aborting_handler()
#undef MPI_ERRORS_RETURN
#define MPI_ERRORS_RETURN first_handler_of_files()
#endif

/* Whether Open MPI 4's own layer lies between the program and Transom. */
#ifdef TEST_COMPONENT
enum { COMPONENT = 1 };
#else
enum { COMPONENT = 0 };
#endif

/* A sanitizer's own memory would be counted with the program's. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif

static int rank, ranks, failures;

static inline long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/* Whether each piece of an operation costs about a millisecond, as on the direct route of an emulated NIC. */
static inline int transfers_are_slow(void) { return getenv("TEST_SLOW_TRANSFERS") != NULL; }

static inline int check_that(int holds, const char* what, const char* file, int line) {
  if (!holds && __atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED) < 10) {
    fprintf(stderr, "rank %d: %s:%d: failed: %s\n", rank, file, line, what);
  }
  return holds;
}

static inline MPI_Group group_of(int member) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &member, &group);
  MPI_Group_free(&world);
  return group;
}

static inline int class_of(int code) {
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  return error_class;
}

#define CHECK(condition) check_that((condition) ? 1 : 0, #condition, __FILE__, __LINE__)

static inline void start_test(int* argc, char*** argv, int thread_level) {
  int level = MPI_THREAD_SINGLE;
  MPI_Init_thread(argc, argv, thread_level, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  CHECK(level >= thread_level);
}

static inline int finish_test(void) {
  MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0 && failures == 0) puts("ok");
  MPI_Finalize();
  return failures != 0;
}

/* Sleeps, making no MPI call. */
static inline void pause_ms(long milliseconds) {
  const struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  nanosleep(&time, NULL);
}

/* Collective. All test hosts share their process ids. */
static inline int pid_of(int root) {
  int pid = getpid();
  MPI_Bcast(&pid, 1, MPI_INT, root, MPI_COMM_WORLD);
  return pid;
}

/* Waits until that process has stopped or died. */
static inline void await_halt(int pid) {
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/stat", pid);
  for (char state = 'R'; strchr("RSD", state) != NULL; pause_ms(1)) {
    FILE* file = fopen(path, "r");
    if (file == NULL) return;
    if (fscanf(file, "%*d (%*[^)]) %c", &state) != 1) state = 'X';
    fclose(file);
  }
}

/* The kernel sends it, so it comes to a stopped process too. */
static inline void signal_self_after(int number, long milliseconds) {
  const struct itimerspec when = {{0, 0}, {milliseconds / 1000, milliseconds % 1000 * 1000000}};
  struct sigevent event;
  memset(&event, 0, sizeof event);
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = number;
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &when, NULL);
}

static inline int holds_only(const char* memory, size_t bytes, char value) {
  return memory[0] == value && memcmp(memory, memory + 1, bytes - 1) == 0;
}

/* Polls window memory for a value. The unified model allows that beside a put, but ThreadSanitizer would
 * report a race with the progress thread. */
__attribute__((no_sanitize("thread"))) static inline int has_landed(const void* at, const void* value,
                                                                    size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    if (__atomic_load_n((const char*)at + i, __ATOMIC_ACQUIRE) != ((const char*)value)[i]) return 0;
  }
  return 1;
}

static inline int served_by_transom(MPI_Win win) {
  char provider[64];
  int found = 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, "transom_provider", sizeof provider - 1, provider, &found);
  MPI_Info_free(&info);
  return found && provider[0] != '\0';
}

enum flavor { CREATE, ALLOCATE, DYNAMIC, SHARED };

/* How many flavors a window on MPI_COMM_WORLD can have: SHARED needs one host. */
static inline int flavors(void) {
  int near = 0;
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &near);
  MPI_Comm_free(&node);
  return near == ranks ? SHARED + 1 : SHARED;
}

enum { MOST_RANKS = 64 };

/* A zeroed window of any flavor on MPI_COMM_WORLD, in which rank r's memory starts at displacement at[r]. */
struct window {
  MPI_Win win;
  int flavor;
  int kind;
  void* base;
  MPI_Aint at[MOST_RANKS];
};

/* Asks MPI_Win_allocate for such memory of the GPU that the thread has entered. */
static inline MPI_Info info_for_kind(int kind) {
  char ordinal[16];
  snprintf(ordinal, sizeof ordinal, "%d", gpu_ordinal);
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "transom_memory_kind", vendor->kinds[kind]);
  MPI_Info_set(info, "transom_gpu", ordinal);
  return info;
}

/* Memory that is not the system's needs a context, and is not SHARED. */
static inline struct window open_window_of_kind(int flavor, MPI_Aint bytes, int kind) {
  struct window window = {MPI_WIN_NULL, flavor, kind, NULL, {0}};
  MPI_Aint own = 0;
  MPI_Info info = kind != SYSTEM ? info_for_kind(kind) : MPI_INFO_NULL;
  if (flavor == CREATE || flavor == DYNAMIC) window.base = allocate_kind(kind, bytes + 1);
  if (flavor == CREATE) MPI_Win_create(window.base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
  if (flavor == ALLOCATE) MPI_Win_allocate(bytes, 1, info, MPI_COMM_WORLD, &window.base, &window.win);
  if (flavor == SHARED)
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.base, &window.win);
  if (flavor == DYNAMIC) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
    MPI_Win_attach(window.win, window.base, bytes);
    MPI_Get_address(window.base, &own);
  }
  if (info != MPI_INFO_NULL) MPI_Info_free(&info);
  CHECK(served_by_transom(window.win));

  void* zeros = calloc(bytes + 1, 1);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
  if (bytes != 0) copy_kind(kind, window.base, zeros, bytes);
  MPI_Win_unlock(rank, window.win);
  free(zeros);
  MPI_Allgather(&own, 1, MPI_AINT, window.at, 1, MPI_AINT, MPI_COMM_WORLD);
  return window;
}

static inline struct window open_window(int flavor, MPI_Aint bytes) {
  return open_window_of_kind(flavor, bytes, SYSTEM);
}

static inline void close_window(struct window* window) {
  CHECK(MPI_Win_free(&window->win) == MPI_SUCCESS);
  if (window->flavor == CREATE || window->flavor == DYNAMIC) free_kind(window->kind, window->base);
}

/* After it, each rank sees in its memory what the others had completed, and they see its stores. */
static inline void meet(MPI_Win win) {
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(win);
}

#endif
