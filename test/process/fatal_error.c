/* 2 ranks. Rank 1 meets an error under a fatal handler, which must also end rank 0 while that computes. The
 * argument is where it does: in a `call`, a `request` or a `creation`; in a call under MPI_ERRORS_ABORT, for
 * `abort`; or in a call of a program that has only a `session`. */
#include "../rma/test.h"

enum { BYSTANDER, CULPRIT };

static const char* mode;

static int mode_is(const char* name) { return strcmp(mode, name) == 0; }

static MPI_Comm start(void) {
#ifdef MPI_SESSION_NULL
  if (mode_is("session")) {
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "transom.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    return comm;
  }
#endif
  MPI_Init(NULL, NULL);
  return MPI_COMM_WORLD;
}

static void meet_error(MPI_Win win) {
#ifdef MPI_ERRORS_ABORT
  if (mode_is("abort")) MPI_Win_set_errhandler(win, MPI_ERRORS_ABORT);
#endif
  if (mode_is("request")) {
    int value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock(MPI_LOCK_SHARED, BYSTANDER, 0, win);
    MPI_Rget(&value, 1, MPI_INT, BYSTANDER, 64, 1, MPI_INT, win, &request); /* Nothing is attached. */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else if (mode_is("creation")) {
    void* base = NULL;
    MPI_Win_allocate((MPI_Aint)1 << 60, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
  } else {
    MPI_Win_complete(win);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  mode = argv[1];
  MPI_Comm comm = start();
  MPI_Win win = MPI_WIN_NULL;
  MPI_Comm_rank(comm, &rank);
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Barrier(comm);
  if (rank == CULPRIT) {
    puts("last words"); /* They may still be in the buffer. */
    meet_error(win);
  } else {
    pause_ms(60000);
  }
  fprintf(stderr, "rank %d has outlived the error\n", rank);
  return 1;
}
