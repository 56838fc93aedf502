/* What a program may do with memory that is watched, and with the signals that watch it. And an endless
 * epoch, in bounded memory. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static int ends[2];
static sigjmp_buf escape;

static void through_pipe(int* from, int* to) {
  CHECK(write(ends[1], from, sizeof *from) == sizeof *from && read(ends[0], to, sizeof *to) == sizeof *to);
}

static void on_signal(int number) { base[4] = number, through_pipe(base + 4, base + 5); }

static void on_fault(int number) { siglongjmp(escape, number); }

static void* in_thread(void* unused) { return through_pipe(base, base + 2), unused; }

static void system_calls(void) {
  base[0] = 3;
  through_pipe(base, base + 1);
  CHECK(base[1] == 3);

  pthread_t thread;
  barrier();
  CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0 &&
        base[2] == 3);

  int status = 0;
  barrier();
  const pid_t child = fork();
  if (child == 0) _exit(base[0]);
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 3);
}

static void handlers(void) {
  struct sigaction action = {.sa_handler = on_signal};
  struct sigaction before;
  struct sigaction found;
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  barrier();
  signal_self_after(SIGUSR1, 1);
  for (int turn = 0; turn < 1000 && *(volatile int*)&base[5] == 0; ++turn) pause_ms(1);
  CHECK(base[5] == SIGUSR1);
  CHECK(sigaction(SIGUSR1, NULL, &found) == 0 && found.sa_handler == on_signal);

  sigset_t mask;
  barrier();
  sigprocmask(SIG_BLOCK, &action.sa_mask, &mask);
  base[6] = 1;
  barrier();
  through_pipe(base + 6, base + 7);
  sigprocmask(SIG_SETMASK, &mask, NULL);
  CHECK(base[7] == 1);

  /* A buffer that may only be read stays so, and the fault is the program's. */
  int* page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  action.sa_handler = on_fault;
  sigaction(SIGSEGV, &action, &before);
  MPI_Put(page, 1, MPI_INT, rank, 8, 1, MPI_INT, win);
  MPI_Win_flush(rank, win);
  if (sigsetjmp(escape, 1) == 0) *(volatile int*)page = 1;
  CHECK(*page == 0);
  sigaction(SIGSEGV, &before, NULL);
  munmap(page, 4096);
}

static long operations;

/* No two accesses are alike, and nothing synchronises. Half are never flushed. */
static void endless(void) {
  enum { SPAN = 1 << 22 };
  const char byte = 0;
  char* memory = NULL;
  MPI_Win wide = MPI_WIN_NULL;
  MPI_Win_allocate(SPAN, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &wide);
  MPI_Win_lock_all(0, wide);
  long halfway = 0;
  for (long i = 0; i < operations; ++i) {
    if (i == operations / 2) halfway = peak_kib();
    const int target = (rank + (int)(i % 2)) % ranks;
    MPI_Accumulate(&byte, 1, MPI_CHAR, target, i % SPAN, 1, MPI_CHAR, MPI_SUM, wide);
    if (i % 256 == 0) MPI_Win_flush_local_all(wide), MPI_Win_flush(rank, wide);
  }
  printf("endless growth_kib=%ld peak_kib=%ld\n", peak_kib() - halfway, peak_kib());
  MPI_Win_unlock_all(wide);
  MPI_Win_free(&wide);
}

static int free_window(MPI_Comm comm, int keyval, void* value, void* state) {
  return (void)comm, (void)keyval, (void)value, (void)state, MPI_Win_free(&win);
}

/* One rank frees it within MPI_Finalize. */
static void leave_a_window(void) {
  int keyval = MPI_KEYVAL_INVALID;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_window, &keyval, NULL);
  if (rank == 0) MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
  MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank != 0) MPI_Win_free(&win);
}

#if MPI_VERSION < 4
/* As mpi4py looks for it. The checker has one, but the host has none. */
int MPI_Send_c(void) __attribute__((weak));
#endif

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
#if MPI_VERSION < 4
  CHECK(MPI_Send_c == NULL);
#endif
  operations = argc > 1 ? atol(argv[1]) : 0;
  CHECK(pipe(ends) == 0);
  run_case(system_calls, 0);
  run_case(handlers, 1);
  if (operations != 0) endless();
  leave_a_window();
  MPI_Finalize();
  if (rank == 0 && failures == 0) puts("ok");
  return failures != 0;
}
