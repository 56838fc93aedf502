/* interrupted exit|finalize|unlock [burst], on 2 ranks. Rank 0 faults in the middle of a put, and its signal
 * handler calls exit: at once, after MPI_Finalize, or after a call that cannot finish. The job must end. In a
 * burst, the put holds a reservation in place of the engine's lock. */
#include <sys/mman.h>

#include "../rma/test.h"

enum { STATUS = 3 };

static const char* mode;
static struct window on;

/* NOLINTBEGIN(bugprone-signal-handler): programs do this. */
static void leave(int number) {
  (void)number;
  if (strcmp(mode, "finalize") == 0) MPI_Finalize();
  if (strcmp(mode, "unlock") == 0) MPI_Win_unlock_all(on.win);
  puts("leaving");
  fflush(stdout);
  exit(STATUS);
}
/* NOLINTEND(bugprone-signal-handler) */

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  mode = argv[1];
  on = open_window(CREATE, sizeof(long));
  if (rank == 0) {
    const void* unreadable = mmap(NULL, sizeof(long), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, leave);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
    pause_ms(100); /* The progress thread goes to sleep, and will want the lock when it wakes. */
    for (int i = 0; argc > 2 && i < 20; ++i) MPI_Put(on.base, 1, MPI_LONG, 1, 0, 1, MPI_LONG, on.win);
    MPI_Put(unreadable, 1, MPI_LONG, 1, 0, 1, MPI_LONG, on.win);
  }
  MPI_Finalize();
  return 0;
}
