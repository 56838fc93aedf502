/* 2 ranks. Each loop that polls with RMA calls moves the host's messages, also with work between its calls,
 * and also right after a tight loop. Rank 1 raises the flag only once it has a large message from rank 0. */
#include "test.h"

enum { BYTES = 1 << 20, MOST_TURNS = 100, WORK_MS = 20, TIGHT_CALLS = 100001 };
enum poll { WIN_TEST, WIN_SYNC, FETCH_AND_FLUSH, FENCE, POLLS };

/* The flag of a fence is its turn, since a put of the next epoch may come before this rank has looked. */
static int sees_flag(enum poll poll, const struct window* on, int turn) {
  const int flag = poll == FENCE ? turn + 1 : 1;
  int seen = 0;
  if (poll == WIN_TEST) MPI_Win_test(on->win, &seen);
  if (poll == WIN_SYNC) MPI_Win_sync(on->win), seen = has_landed(on->base, &flag, sizeof flag);
  if (poll == FETCH_AND_FLUSH) {
    MPI_Fetch_and_op(NULL, &seen, MPI_INT, 1, 0, MPI_NO_OP, on->win);
    MPI_Win_flush(1, on->win);
  }
  if (poll == FENCE) MPI_Win_fence(0, on->win), seen = has_landed(on->base, &flag, sizeof flag);
  return seen;
}

static void send_and_poll(enum poll poll, const struct window* on, const char* message) {
  MPI_Request request = MPI_REQUEST_NULL;
  for (int i = 0; poll == WIN_SYNC && i < TIGHT_CALLS; ++i) MPI_Win_sync(on->win);
  MPI_Isend(message, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
  int seen = 0;
  for (int turn = 0; !seen && turn < MOST_TURNS; ++turn) pause_ms(WORK_MS), seen = sees_flag(poll, on, turn);
  CHECK(seen);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (!seen && poll == WIN_TEST) MPI_Win_wait(on->win);
}

/* It waits in each fence, so that rank 0 never does. */
static void receive_between_fences(const struct window* on, char* message) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(message, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
  for (int turn = 0, done = 0; !done && turn < MOST_TURNS; ++turn) {
    if (turn != 0) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    const int flag = turn + 1;
    if (done) MPI_Put(&flag, 1, MPI_INT, 0, 0, 1, MPI_INT, on->win);
    MPI_Win_fence(0, on->win);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  static char message[BYTES];
  const int one = 1;
  MPI_Group world = MPI_GROUP_NULL, other = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_excl(world, 1, &rank, &other);
  for (enum poll poll = WIN_TEST; poll < POLLS; ++poll) {
    struct window on = open_window(CREATE, sizeof one);
    const int passive = poll != WIN_TEST && poll != FENCE;
    if (passive) MPI_Win_lock_all(MPI_MODE_NOCHECK, on.win);
    if (poll == WIN_TEST) (rank == 0 ? MPI_Win_post : MPI_Win_start)(other, 0, on.win);
    if (rank == 0) {
      send_and_poll(poll, &on, message);
    } else if (poll == FENCE) {
      receive_between_fences(&on, message);
    } else {
      MPI_Recv(message, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Accumulate(&one, 1, MPI_INT, poll == FETCH_AND_FLUSH ? 1 : 0, 0, 1, MPI_INT, MPI_REPLACE, on.win);
      if (poll == WIN_TEST) MPI_Win_complete(on.win);
    }
    if (passive) MPI_Win_unlock_all(on.win);
    close_window(&on);
  }
  return finish_test();
}
