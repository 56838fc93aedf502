/* few_peers lock_all|fence: how many peers a rank reaches through the provider, and with how many frames.
 *   lock_all  on ranks that share no memory, beyond TRANSOM_LOCK_ALL_LIMIT
 *   fence     on several hosts, of several ranks each */
#include "counters.h"

enum { ROUNDS = 10 };

static struct counter connections, frames;

static void lock_all(MPI_Win win) {
  long reminders = 0;
  for (int round = 0; round < ROUNDS; ++round) {
    const double start = MPI_Wtime();
    MPI_Win_lock_all(0, win);
    reminders += (long)((MPI_Wtime() - start) / 0.01); /* On a busy machine: at most one in 10 ms. */
    MPI_Win_unlock_all(win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  /* A request and a release each time. */
  CHECK(rank == 0 || (counted(connections) == 1 && counted(frames) <= 2L * ROUNDS + reminders));
  MPI_Barrier(MPI_COMM_WORLD); /* MPI_Win_free connects to further ranks. */
}

static void fence(MPI_Win win) {
  MPI_Comm node = MPI_COMM_NULL;
  int on_node = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &on_node);
  MPI_Comm_free(&node);
  int nodes = on_node == 0;
  MPI_Allreduce(MPI_IN_PLACE, &nodes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  long steps = 0;
  while (1 << steps < nodes) ++steps;

  for (int round = 0; round < ROUNDS; ++round) MPI_Win_fence(0, win);
  CHECK(nodes > 1 && nodes < ranks);
  CHECK(counted(frames) == (on_node == 0 ? steps * ROUNDS : 0));
  CHECK(on_node == 0 ? counted(connections) <= 2 * steps : counted(connections) == 0);
}

int main(int argc, char** argv) {
  long* memory = NULL;
  MPI_Win win = MPI_WIN_NULL;
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  connections = start_counter("osc_transom_connections");
  frames = start_counter("osc_transom_frames_sent");
  MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  strcmp(argv[1], "fence") == 0 ? fence(win) : lock_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_free(&win);
  stop_counter(&connections), stop_counter(&frames);
  return finish_test();
}
