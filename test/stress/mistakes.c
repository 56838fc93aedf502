/* What a user's RMA mistake leads to under MPI_ERRORS_RETURN.
 *
 * usage: mpiexec -n 2 mistakes none|range|far_range|no_epoch|detached|unlock|free_open
 *   none        control: a correct put
 *   range       put just past the end of the window, into memory the target owns
 *   far_range   put 1 TiB past the end of the window
 *   no_epoch    put with no epoch open
 *   detached    put to dynamic-window memory that was used, then detached
 *   unlock      MPI_Win_unlock without a lock
 *   free_open   MPI_Win_free while holding a lock
 *
 * The outcome is "reported" (with call and class), "silent" (no error, no damage) or "corrupted"
 * (target memory outside the window changed). A correct put then shows whether the window is
 * still usable; an "error" or "unfinished" outcome with steps_done=1 means it is not.
 */
#include "stress.h"

enum { TARGET = 1, WORDS = 512 };
enum mistake { NONE, RANGE, FAR_RANGE, NO_EPOCH, DETACHED, UNLOCK, FREE_OPEN };
static const char* const mistakes[] = {"none",     "range",  "far_range", "no_epoch",
                                       "detached", "unlock", "free_open", NULL};

/* Only `window` stays exposed; `beyond` must never change. */
static struct { int64_t window[WORDS], beyond[WORDS]; } memory;
static MPI_Win win;
static int first_error = MPI_SUCCESS;
static const char* first_failed_call = "none";

static void note(int code) {
  if (code == MPI_SUCCESS || first_error != MPI_SUCCESS) return;
  first_error = code;
  first_failed_call = current_call;
  print_error_text(code);
  printf("rank %d: %.*s returned %s\n", rank, call_name_length(first_failed_call), first_failed_call,
         class_name(code));
}

static int put(MPI_Aint where, const int64_t* value) {
  return TRY(MPI_Put(value, 1, MPI_INT64_T, TARGET, where, 1, MPI_INT64_T, win));
}

static void locked_put(MPI_Aint where, int64_t value, void (*check)(int)) {
  check(TRY(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, win)));
  check(put(where, &value));
  check(TRY(MPI_Win_unlock(TARGET, win)));
}

/* Creates the window; gives the displacement of its first word at the target. */
static MPI_Aint create_window(bool dynamic) {
  MPI_Aint base = 0;
  if (!dynamic) {
    MUST(MPI_Win_create(memory.window, sizeof memory.window, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    MUST(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    return base;
  }
  MUST(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
  MUST(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  MUST(MPI_Win_attach(win, memory.window, sizeof memory.window));
  MUST(MPI_Win_attach(win, memory.beyond, sizeof memory.beyond));
  MPI_Get_address(memory.window, &base);
  MUST(MPI_Bcast(&base, 1, MPI_AINT, TARGET, MPI_COMM_WORLD));
  if (rank == 0) locked_put(base + sizeof memory.window, 0, must);
  MUST(MPI_Barrier(MPI_COMM_WORLD));
  MUST(MPI_Win_detach(win, memory.beyond));
  return base;
}

static void make_mistake(enum mistake mistake, MPI_Aint base) {
  static const int64_t junk = -1;
  switch (mistake) {
    case NONE: locked_put(base, junk, note); break;
    case RANGE:
    case DETACHED: locked_put(base + sizeof memory.window, junk, note); break;
    case FAR_RANGE: locked_put(base + ((MPI_Aint)1 << 40), junk, note); break;
    case NO_EPOCH: note(put(base, &junk)); break;
    case UNLOCK: note(TRY(MPI_Win_unlock(TARGET, win))); break;
    case FREE_OPEN:
      MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, win));
      MUST(put(base, &junk));
      note(TRY(MPI_Win_free(&win)));
      if (win != MPI_WIN_NULL) MUST(MPI_Win_unlock(TARGET, win));
  }
}

int main(int argc, char** argv) {
  start_mpi(&argc, &argv);
  int mistake = choice(argv[1], mistakes);
  require(ranks == 2 && mistake >= 0,
          "mpiexec -n 2 mistakes none|range|far_range|no_epoch|detached|unlock|free_open");
  start_watchdog(8);

  MPI_Aint base = create_window(mistake == DETACHED);
  MUST(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 0) {
    make_mistake(mistake, base);
    steps_done = 1;
    if (win != MPI_WIN_NULL) locked_put(base + sizeof(int64_t), 1, must);
  }
  if (win != MPI_WIN_NULL) MUST(MPI_Win_free(&win));

  int target[] = {memory.beyond[0] != 0, memory.window[1] == 1};
  MUST(MPI_Bcast(target, 2, MPI_INT, TARGET, MPI_COMM_WORLD));
  const char* class = class_name(first_error);
  const char* outcome = target[0]         ? "corrupted"
                        : first_error     ? "reported"
                        : mistake == NONE ? "ok"
                                          : "silent";
  MUST(MPI_Finalize());
  if (rank != 0) return 0;
  printf("outcome=%s call=%.*s class=%s usable_after=%d\n", outcome, call_name_length(first_failed_call),
         first_failed_call, class, target[1]);
  return !target[0] && target[1] && (first_error != MPI_SUCCESS) == (mistake != NONE) ? 0 : EXIT_WRONG;
}
