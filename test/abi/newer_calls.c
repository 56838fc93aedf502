/* 2 ranks. Looks for MPI 4's calls at run time, as mpi4py does, and finds the library's on any host MPI. The
 * large-count ones must work. With the argument `off`, Transom must not serve the window. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "../rma/test.h"

typedef int allocate_c(MPI_Aint, MPI_Aint, MPI_Info, MPI_Comm, void*, MPI_Win*);
typedef int query_c(MPI_Win, int, MPI_Aint*, MPI_Aint*, void*);
typedef int transfer_c(void*, MPI_Count, MPI_Datatype, int, MPI_Aint, MPI_Count, MPI_Datatype, MPI_Win);
typedef int start_session(MPI_Info, MPI_Errhandler, void*);

#define FIND(Type, name) ((Type*)dlsym(RTLD_DEFAULT, name))

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  int* mine = NULL;
  int* part = NULL;
  MPI_Aint size = 0;
  MPI_Aint unit = -1;
  MPI_Win win = MPI_WIN_NULL;
  FIND(allocate_c, "MPI_Win_allocate_shared_c")
  (2 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win);
  CHECK(served_by_transom(win) == (argc == 1));
  FIND(query_c, "MPI_Win_shared_query_c")(win, rank, &size, &unit, &part);
  CHECK(size == 2 * sizeof(int) && unit == sizeof(int) && part == mine);

  int value = 40 + rank;
  int back = 0;
  MPI_Win_fence(0, win);
  FIND(transfer_c, "MPI_Put_c")(&value, 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  FIND(transfer_c, "MPI_Get_c")(&back, 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  CHECK(mine[1] == 41 - rank && back == value);

  /* Cut to an int, this count would be 1. */
  const MPI_Count huge = (1LL << 32) + 1;
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  if (argc == 1)
    CHECK(FIND(transfer_c, "MPI_Put_c")(&value, huge, MPI_INT, 1 - rank, 0, huge, MPI_INT, win) !=
          MPI_SUCCESS);
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);

#if MPI_VERSION < 4 && !(defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5)
  void* session = NULL;
  const int code = FIND(start_session, "MPI_Session_init")(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  CHECK(argc == 1 ? code == MPI_ERR_UNSUPPORTED_OPERATION : code != MPI_SUCCESS);
#endif
  return finish_test();
}
