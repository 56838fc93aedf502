/* route_changes SEED STEPS, on 2 ranks. Each sends the other a random stream of operations on the same few
 * words, whose sizes and bursts keep it changing between the NIC and frames. Between them is only as much
 * synchronisation as is needed for their order: none between accumulates, and a local one otherwise. Each
 * result must be that of the stream's own order. */
#include <stdint.h>

#include "../rma/test.h"

enum { WORDS = 5000, FILLER = 40, MOST_PENDING = 8 };
enum call { PUT, GET, REPLACE, ADD, READ, CALLS };

static struct window on;
static unsigned seed;
static int peer, pending;
static uint64_t model[WORDS], next_value = 1;
static struct {
  uint64_t buffer[WORDS], expected[WORDS];
  int fetched_words;
} operations[MOST_PENDING];

static int below(int limit) { return rand_r(&seed) % limit; }

static void settle(void) {
  for (; pending != 0; --pending) {
    uint64_t* buffer = operations[pending - 1].buffer;
    CHECK(memcmp(buffer, operations[pending - 1].expected,
                 sizeof *buffer * operations[pending - 1].fetched_words) == 0);
    memset(buffer, 0xee, sizeof operations->buffer);
  }
}

static void complete(void) {
  const int way = below(6);
  way == 0   ? MPI_Win_flush(peer, on.win)
  : way == 1 ? MPI_Win_flush_local_all(on.win)
             : MPI_Win_flush_local(peer, on.win);
  settle();
}

static void issue(enum call call, int words, MPI_Request* request) {
  uint64_t* buffer = operations[pending].buffer;
  const int fetches = call == GET || call == READ;
  memcpy(operations[pending].expected, model, sizeof *model * words);
  operations[pending++].fetched_words = fetches ? words : 0;
  for (int i = 0; i < words && !fetches; ++i) {
    buffer[i] = next_value++;
    model[i] = call == ADD ? model[i] + buffer[i] : buffer[i];
  }
  MPI_Datatype type = MPI_UINT64_T;
  const MPI_Aint at = on.at[peer];
  if (call == PUT) MPI_Rput(buffer, words, type, peer, at, words, type, on.win, request);
  if (call == GET) MPI_Rget(buffer, words, type, peer, at, words, type, on.win, request);
  if (call == READ)
    MPI_Get_accumulate(NULL, 0, type, buffer, words, type, peer, at, words, type, MPI_NO_OP, on.win);
  if (call == REPLACE || call == ADD)
    MPI_Accumulate(buffer, words, type, peer, at, words, type, call == ADD ? MPI_SUM : MPI_REPLACE, on.win);
}

static void step(void) {
  static const int sizes[] = {1, 1, 1, 70, 300, 1100, WORDS};
  static const uint64_t filler[FILLER];
  const enum call call = below(CALLS);
  if (pending == MOST_PENDING || (pending != 0 && call <= GET)) complete();
  MPI_Request request = MPI_REQUEST_NULL;
  issue(call, sizes[below(sizeof sizes / sizeof *sizes)], &request);
  if (call > GET) {
    if (below(3) == 0) complete();
  } else if (below(2) == 0) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    settle();
  } else {
    complete();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  for (int i = below(12) == 0 ? below(FILLER) : 0; i > 0; --i)
    MPI_Put(&filler[i], 1, MPI_UINT64_T, peer, on.at[peer] + (MPI_Aint)sizeof *model * (WORDS + i), 1,
            MPI_UINT64_T, on.win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  seed = 2 * atoi(argv[1]) + rank;
  peer = 1 - rank;
  for (int flavor = CREATE; flavor <= DYNAMIC; ++flavor) {
    on = open_window(flavor, 1 << 17); /* Too large for the NIC to get its accumulates unasked. */
    memset(model, 0, sizeof model);
    for (int epoch = 0; epoch < 4; ++epoch) {
      MPI_Win_lock(epoch == 0 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, peer, epoch == 1 ? MPI_MODE_NOCHECK : 0,
                   on.win);
      for (int left = atoi(argv[2]); left > 0; --left) step();
      MPI_Win_unlock(peer, on.win);
      settle();
    }
    uint64_t* expected = operations[0].buffer;
    MPI_Sendrecv(model, WORDS, MPI_UINT64_T, peer, 0, expected, WORDS, MPI_UINT64_T, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    meet(on.win);
    CHECK(memcmp(on.base, expected, sizeof model) == 0);
    close_window(&on);
  }
  return finish_test();
}
