/* looked_at sleep|naps|malloc|loader   2 ranks. Rank 1 is late for a fence, is looked at meanwhile, and must
 * not notice: in one long system call, in many short ones, or with a lock of the C library's held. */
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../rma/test.h"

enum { LATE_MS = 3000 };

static volatile sig_atomic_t signals;

static void on_signal(int number) { signals += number != 0; }

/* Of all system calls, this is among the few that a mere stop makes fail. */
static void sleep_for(int milliseconds) {
  struct epoll_event event;
  const int set = epoll_create1(0);
  CHECK(epoll_wait(set, &event, 1, milliseconds) == 0); /* @sleep */
  close(set);
}

static int in_loader(struct dl_phdr_info* info, size_t size, void* data) {
  (void)info, (void)size, (void)data;
  sleep_for(LATE_MS);
  return 1;
}

static ssize_t in_malloc(void* first, const char* text, size_t bytes) {
  (void)text;
  if ((*(int*)first)++ == 0) sleep_for(LATE_MS);
  return (ssize_t)bytes;
}

static void be_late(const char* how) {
  if (strcmp(how, "sleep") == 0) sleep_for(LATE_MS);
  if (strcmp(how, "loader") == 0) dl_iterate_phdr(in_loader, NULL);
  if (strcmp(how, "naps") == 0) {
    for (const time_t end = time(NULL) + LATE_MS / 1000 + 1; time(NULL) < end;) {
      sleep_for(1);
      for (volatile int i = 0; i < 3000000; ++i) continue;
    }
  }
  if (strcmp(how, "malloc") == 0) {
    /* malloc_stats writes with the main arena locked. */
    int writes = 0;
    FILE* saved = stderr;
    stderr = fopencookie(&writes, "w", (cookie_io_functions_t){.write = in_malloc});
    setvbuf(stderr, NULL, _IONBF, 0);
    malloc_stats();
    stderr = saved;
  }
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(ALLOCATE, 8);
  signal(SIGCHLD, on_signal);
  signal(SIGCONT, on_signal);
  /* The engine's tables grow with its first messages, and free what this thread has allocated. */
  for (int i = 0; i < 10; ++i) MPI_Win_fence(0, on.win);
  if (rank == 1) be_late(argv[1]);
  MPI_Win_fence(0, on.win);
  CHECK(signals == 0 && signal(SIGCHLD, SIG_DFL) == on_signal);
  CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
  close_window(&on);
  return finish_test();
}
