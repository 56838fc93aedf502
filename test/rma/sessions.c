/* A program that never calls MPI_Init, and has no MPI_COMM_WORLD or MPI_COMM_SELF. With an argument it has
 * them at first, and goes on after MPI_Finalize. */
#include "test.h"

int main(int argc, char** argv) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  if (argc > 1) MPI_Init(&argc, &argv);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "transom.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);

  const int next = (rank + 1) % ranks;
  int* cell = NULL;
  int got = -1;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, comm, &cell, &win);
  *cell = rank;
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  MPI_Win_lock_all(0, win);
  MPI_Rget(&got, 1, MPI_INT, next, 0, 1, MPI_INT, win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_unlock_all(win);
  CHECK(got == next && served_by_transom(win));
  MPI_Win_free(&win);

  if (argc > 1) MPI_Finalize();

  /* A failed request must not end the job. */
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  MPI_Rget(&got, 1, MPI_INT, next, 64, 1, MPI_INT, win, &request);
  CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_RMA_RANGE);
  CHECK(MPI_Win_unlock(next, win) == MPI_SUCCESS);
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, comm);
  if (rank == 0 && failures == 0) puts("ok");
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  return failures != 0;
}
