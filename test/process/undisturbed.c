/* 2 ranks, with OMPI_MCA_osc=^pt2pt. The program's thread-local data, libraries, variables and children are
 * as they would be without Transom. */
#include <sys/wait.h>
#include <unistd.h>

#include "../rma/test.h"

enum { WORDS = 1 << 14 };

/* The C library takes it out of each new thread's stack. Fortran's threadprivate makes such arrays. */
_Thread_local volatile char workspace[SANITIZED ? 1 : 16 << 20];

/* The target makes no call until the last word has come, so its progress thread does the work. */
static void accumulate_on_sleeper(const struct window* on, long round) {
  static long ones[WORDS];
  for (int i = 0; i < WORDS; ++i) ones[i] = 1;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    pause_ms(20);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, on->win);
    MPI_Accumulate(ones, WORDS, MPI_LONG, 1, 0, WORDS, MPI_LONG, MPI_SUM, on->win);
    MPI_Win_unlock(1, on->win);
  }
  while (rank == 1 && !has_landed((long*)on->base + WORDS - 1, &round, sizeof round)) pause_ms(1);
}

/* A part of the C library that nothing else loads. */
static const char plugin_name[] = "libBrokenLocale.so.1";

static void check_unloads(void* plugin) {
  CHECK(plugin != NULL && dlclose(plugin) == 0 && dlopen(plugin_name, RTLD_LAZY | RTLD_NOLOAD) == NULL);
}

static void fork_and_exit(void) {
  enum { STATUS = 5 };
  int status = 0;
  const pid_t child = fork();
  if (child == 0) exit(STATUS);
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == STATUS);
}

int main(int argc, char** argv) {
  workspace[0] = 1;
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  void* plugin = dlopen(plugin_name, RTLD_LAZY);
  struct window on = open_window(CREATE, WORDS * sizeof(long));
  accumulate_on_sleeper(&on, 1);
  check_unloads(plugin);

  plugin = dlopen(plugin_name, RTLD_LAZY);
  accumulate_on_sleeper(&on, 2);
  check_unloads(plugin);

  fork_and_exit();
  accumulate_on_sleeper(&on, 3);
  close_window(&on);
  const char* choice = getenv("OMPI_MCA_osc");
  CHECK(choice != NULL && strcmp(choice, "^pt2pt") == 0);
  return finish_test();
}
