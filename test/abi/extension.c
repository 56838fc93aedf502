/* Makes one of the calls of extended_mpi.c: `unknown`, `notify` or by default the known one. */
#include <mpi.h>

int MPIX_Win_wait_stream(MPI_Win win, int value);
int MPIX_Win_invent(MPI_Win win, int value);
int MPIX_Put_notify(MPI_Win win, int value);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  void* base = 0;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  const int code = (argc == 1         ? MPIX_Win_wait_stream
                    : *argv[1] == 'n' ? MPIX_Put_notify
                                      : MPIX_Win_invent)(win, 7);
  MPI_Win_free(&win);
  MPI_Finalize();
  return code;
}
