/* 2 ranks. RMA requests work in every wait and test call, beside two-sided ones.
 * A freed one harms nothing. */
#include "test.h"

enum { COUNT = 8 };
enum call { WAIT, TEST, GET_STATUS, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME };

static void complete_some(enum call call, MPI_Request* requests, int first) {
  int indices[COUNT];
  MPI_Status statuses[COUNT];
  int flag = 0;
  switch (call) {
    case WAIT: MPI_Wait(&requests[first], statuses); break;
    case TEST: MPI_Test(&requests[first], &flag, statuses); break;
    case GET_STATUS:
      MPI_Request_get_status(requests[first], &flag, statuses);
      if (flag) MPI_Wait(&requests[first], statuses);
      break;
    case WAITALL: MPI_Waitall(COUNT, requests, statuses); break;
    case TESTALL: MPI_Testall(COUNT, requests, &flag, statuses); break;
    case WAITANY: MPI_Waitany(COUNT, requests, indices, statuses); break;
    case TESTANY: MPI_Testany(COUNT, requests, indices, &flag, statuses); break;
    case WAITSOME: MPI_Waitsome(COUNT, requests, &flag, indices, statuses); break;
    case TESTSOME: MPI_Testsome(COUNT, requests, &flag, indices, statuses); break;
  }
}

static void every_call(const struct window* on, int peer) {
  for (enum call call = WAIT; call <= TESTSOME; ++call) {
    long got[COUNT] = {0};
    const long sent = 100L * rank + COUNT - 2;
    MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT - 2; ++i) {
      MPI_Rget(&got[i], 1, MPI_LONG, peer, on->at[peer] + i * sizeof(long), 1, MPI_LONG, on->win,
               &requests[i]);
    }
    MPI_Irecv(&got[COUNT - 2], 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[COUNT - 2]);
    MPI_Isend(&sent, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[COUNT - 1]);
    for (int i = 0; i < COUNT; ++i) {
      while (requests[i] != MPI_REQUEST_NULL) complete_some(call, requests, i);
      CHECK(i == COUNT - 1 || got[i] == 100L * peer + i);
    }
  }
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const int peer = 1 - rank;
  struct window on = open_window(DYNAMIC, COUNT * sizeof(long));
  for (int i = 0; i < COUNT; ++i) ((long*)on.base)[i] = 100L * rank + i;
  meet(on.win);
  MPI_Win_lock_all(0, on.win);
  every_call(&on, peer);

  long freed = 0;
  long late = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Rget(&freed, 1, MPI_LONG, peer, on.at[peer] + sizeof(long), 1, MPI_LONG, on.win, &request);
  MPI_Request_free(&request);
  MPI_Rget(&late, 1, MPI_LONG, peer, on.at[peer] + sizeof(long), 1, MPI_LONG, on.win, &request);
  CHECK(MPI_Win_unlock_all(on.win) == MPI_SUCCESS);
  close_window(&on);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && late == 100L * peer + 1 && freed == late);
  return finish_test();
}
