/* faults SCENARIO, on 4 ranks, with TRANSOM_PEER_TIMEOUT set unless a rank dies.
 *
 * Rank 1 is at fault. The others must get the right error, go on working with each other, and free the
 * window. They cannot use the host MPI after that, so the runner counts them and ends the job. */
#define _GNU_SOURCE
#include <stdint.h>
#include <unistd.h>

#include "test.h"
#include "transom.h"

enum { CULPRIT = 1, LARGE = 48 << 20, WORDS = 64, MARK = 0x77 };

static struct window on;
static const char* scenario;
static enum transom_failure expected = TRANSOM_TIMEOUT;
static char* buffer;
static int culprit_pid;

static int is(const char* word) { return strstr(scenario, word) != NULL; }

static void expect_failure(int code) { CHECK(transom_failure_of(code) == expected); }

static int add_one(int target, int word) {
  static const int64_t one = 1;
  static int64_t old;
  const int code =
      MPI_Fetch_and_op(&one, &old, MPI_INT64_T, target, on.at[target] + (MPI_Aint)8 * word, MPI_SUM, on.win);
  return code != MPI_SUCCESS ? code : MPI_Win_flush(target, on.win);
}

/* A stopped culprit comes back after the others' timeout, and lives long enough to do harm. */
static void suffer(void) {
  if (is("dead")) raise(SIGKILL);
  if (is("stopped")) {
    signal_self_after(SIGCONT, 4000);
    raise(SIGSTOP);
  }
  pause_ms(is("stopped") ? 2000 : 4000);
  _exit(EXIT_SUCCESS);
}

static void await_culprit(void) {
  await_halt(culprit_pid);
  pause_ms(300); /* Its other threads follow. */
}

/* Outlasts the culprit's return. */
static void check_untouched(char* memory, size_t bytes) {
  memset(memory, MARK, bytes);
  pause_ms(is("stopped") ? 4000 : 100);
  CHECK(holds_only(memory, bytes, MARK));
}

/* Small and large operations in a ring of the three that are left. */
static void work_with_the_others(void) {
  const int next = rank == 0 ? 2 : (rank + 1) % ranks;
  CHECK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, on.win) == MPI_SUCCESS);
  CHECK(add_one(next, 1) == MPI_SUCCESS);
  static char block[2][1 << 20];
  memset(block[0], rank + 1, sizeof block[0]);
  for (int i = 0; i < 8; ++i) {
    CHECK(MPI_Put(block[0], sizeof block[0], MPI_CHAR, next, on.at[next] + 4096, sizeof block[0], MPI_CHAR,
                  on.win) == MPI_SUCCESS);
    CHECK(MPI_Win_flush_all(on.win) == MPI_SUCCESS);
  }
  CHECK(MPI_Get(block[1], sizeof block[1], MPI_CHAR, next, on.at[next] + 4096, sizeof block[1], MPI_CHAR,
                on.win) == MPI_SUCCESS);
  CHECK(MPI_Win_unlock(next, on.win) == MPI_SUCCESS);
  CHECK(holds_only(block[1], sizeof block[1], (char)(rank + 1)));
}

static int put_word(int target) {
  const int code = MPI_Put(buffer, 8, MPI_CHAR, target, on.at[target] + 64, 8, MPI_CHAR, on.win);
  return code != MPI_SUCCESS ? code : MPI_Win_flush(target, on.win);
}

static void flush(void) {
  MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
  if (rank == CULPRIT) suffer();
  await_culprit();
  expect_failure(is("word") ? put_word(CULPRIT) : add_one(CULPRIT, 0));
  expect_failure(add_one(CULPRIT, 0));
  CHECK(MPI_Win_unlock_all(on.win) == MPI_SUCCESS);
}

static void request(void) {
  if (rank == CULPRIT) suffer();
  await_culprit();
  MPI_Request pending = MPI_REQUEST_NULL;
  MPI_Win_lock(MPI_LOCK_SHARED, CULPRIT, 0, on.win);
  MPI_Rget(buffer, 8, MPI_CHAR, CULPRIT, on.at[CULPRIT], 8, MPI_CHAR, on.win, &pending);
  expect_failure(MPI_Wait(&pending, MPI_STATUS_IGNORE));
  MPI_Win_unlock(CULPRIT, on.win);
  check_untouched(buffer, 8);
}

/* The data of a get with no copy is on its way when the culprit stops. Meanwhile ranks 2 and 3 have
 * transfers of their own on rank 0. */
static void large_get(void) {
  if (rank == CULPRIT) suffer();
  const int target = rank == 0 ? CULPRIT : 0;
  MPI_Win_lock(MPI_LOCK_SHARED, target, MPI_MODE_NOCHECK, on.win);
  if (rank != 0) {
    for (const double start = MPI_Wtime(); MPI_Wtime() - start < 3; pause_ms(2)) {
      CHECK(MPI_Get(buffer, 1 << 20, MPI_CHAR, 0, on.at[0], 1 << 20, MPI_CHAR, on.win) == MPI_SUCCESS);
      CHECK(MPI_Win_flush(0, on.win) == MPI_SUCCESS);
    }
    MPI_Win_unlock(0, on.win);
    return;
  }
  await_culprit();
  const int code = MPI_Get(buffer, LARGE, MPI_CHAR, CULPRIT, on.at[CULPRIT], LARGE, MPI_CHAR, on.win);
  const int unlocked = MPI_Win_unlock(CULPRIT, on.win);
  expect_failure(code != MPI_SUCCESS ? code : unlocked);
  check_untouched(buffer, LARGE);
}

/* The culprit stops in the middle of writing to rank 0, whose memory main() checks after the free. */
static void large_put(void) {
  if (rank != CULPRIT) return;
  MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, on.win);
  signal_self_after(SIGSTOP, 150);
  signal_self_after(SIGCONT, 5500);
  while (MPI_Put(buffer, LARGE / 2, MPI_CHAR, 0, on.at[0] + LARGE / 2, LARGE / 2, MPI_CHAR, on.win) ==
             MPI_SUCCESS &&
         MPI_Win_flush(0, on.win) == MPI_SUCCESS) {
  }
  _exit(EXIT_SUCCESS);
}

static void fence(void) {
  if (rank == CULPRIT) suffer();
  expect_failure(MPI_Win_fence(0, on.win));
  expect_failure(MPI_Win_fence(0, on.win));
}

/* The culprit dies before this window has contacted it, so its memory cannot even be mapped. */
static void first_contact(void) {
  if (rank == CULPRIT) suffer();
  await_culprit();
  if (rank == 0)
    CHECK(MPI_Win_lock_all(0, on.win) == MPI_SUCCESS && MPI_Win_unlock_all(on.win) == MPI_SUCCESS);
  expect_failure(MPI_Win_lock(MPI_LOCK_SHARED, CULPRIT, 0, on.win));
}

/* The culprit holds the lock on rank 3. */
static void lock(void) {
  if (rank == CULPRIT) suffer();
  int code = is("all") ? MPI_Win_lock_all(0, on.win) : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, on.win);
  if (code == MPI_SUCCESS) {
    code = add_one(3, 0);
    is("all") ? MPI_Win_unlock_all(on.win) : MPI_Win_unlock(3, on.win);
  }
  if (is("dead")) {
    /* The global lock is taken from a holder only if the launcher tells of its death. */
    CHECK(code == MPI_SUCCESS || (is("all") && transom_failure_of(code) == expected));
  } else {
    expect_failure(code);
  }
}

/* Rank 0 waits for the culprit's post, and rank 2 for its complete and for rank 3's. */
static void pscw(void) {
  if (rank == CULPRIT) suffer();
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, rank == 2 ? 2 : 1, rank == 3 ? (int[]){2, 0} : (int[]){CULPRIT, 3}, &group);
  if (rank == 2) {
    MPI_Win_post(group, 0, on.win);
    expect_failure(MPI_Win_wait(on.win));
  } else {
    MPI_Win_start(group, 0, on.win);
    const int code = MPI_Win_complete(on.win);
    if (rank == 0) expect_failure(code);
    CHECK(rank == 0 || code == MPI_SUCCESS);
  }
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  scenario = argv[1];
  if (is("dead")) expected = TRANSOM_TRANSPORT_ERROR;
  buffer = calloc(LARGE, 1);
  culprit_pid = pid_of(CULPRIT);
  on = open_window(is("first_contact") ? ALLOCATE : CREATE, LARGE);
  MPI_Win_set_name(on.win, "field");
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  for (int target = 0; target < ranks && !is("first_contact"); ++target) {
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, on.win);
    MPI_Get(buffer, 1 << 16, MPI_CHAR, target, on.at[target], 1 << 16, MPI_CHAR, on.win);
    MPI_Win_unlock(target, on.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (is("lock") && rank == CULPRIT) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, on.win);
    add_one(3, 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  pause_ms(200); /* The barrier's last messages have left. */

  if (is("flush")) flush();
  if (is("request")) request();
  if (is("large_get")) large_get();
  if (is("large_put")) large_put();
  if (is("fence")) fence();
  if (is("lock")) lock();
  if (is("pscw")) pscw();
  if (is("first_contact")) first_contact();
  if (!is("lock") || is("dead")) work_with_the_others();

  const int code = MPI_Win_free(&on.win);
  CHECK(code == MPI_SUCCESS ||
        (transom_failure_of(code) != TRANSOM_NO_FAILURE && MPI_Win_free(&on.win) == MPI_SUCCESS));
  if (is("large_put")) check_untouched(on.base, LARGE);
  printf("rank %d %s\n", rank, failures == 0 ? "survived" : "failed");
  fflush(stdout);
  for (;;) pause();
}
