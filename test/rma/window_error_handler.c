/* 2 ranks. Misuse that is detected goes to the window's error handler with the fitting class:
 * MPI_ERR_RANK for a bad rank, MPI_ERR_RMA_SYNC for closing an epoch that is not open. */
#include <mpi.h>
#include <stdio.h>

static int raised;

static void note(MPI_Win* win, int* code, ...) {
  (void)win;
  MPI_Error_class(*code, &raised);
}

static int missed(const char* what, int code, int wanted) {
  int got = raised;
  raised = MPI_SUCCESS;
  if (code != MPI_SUCCESS && got == wanted) return 0;
  fprintf(stderr, "%s: returned %d, handler saw class %d, wanted %d\n", what, code, got, wanted);
  return 1;
}

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int* cell;
  MPI_Errhandler handler;
  MPI_Win win;
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
  MPI_Win_create_errhandler(note, &handler);
  MPI_Win_set_errhandler(win, handler);
  bad += missed("lock negative rank", MPI_Win_lock(MPI_LOCK_SHARED, -77, 0, win), MPI_ERR_RANK);
  bad += missed("lock rank too high", MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
  bad += missed("unlock without lock", MPI_Win_unlock((rank + 1) % size, win), MPI_ERR_RMA_SYNC);
  bad += missed("complete without start", MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
  MPI_Errhandler_free(&handler);
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
