/* The last rank makes one of the calls of extended_mpi.c: `unknown`, `notify` or by default the known one. */
#include <mpi.h>

int MPIX_Win_wait_stream(MPI_Win win, int value);
int MPIX_Win_invent(MPI_Win win, int value);
int MPIX_Put_notify(MPI_Win win, int value);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  void* base = 0;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
  int (*call)(MPI_Win, int) = argc == 1         ? MPIX_Win_wait_stream
                              : *argv[1] == 'n' ? MPIX_Put_notify
                                                : MPIX_Win_invent;
  const int code = rank == ranks - 1 ? call(win, 7) : MPI_SUCCESS;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_free(&win);
  MPI_Finalize();
  return code;
}
