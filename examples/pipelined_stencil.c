/* A wavefront sweep, in which each point needs the one above and the one to its left. The ranks own blocks of
 * columns, and each passes one word for every row to the next. It runs with a put, a flush and a flag, and
 * then with a notified put.
 *
 *   mpicc pipelined_stencil.c $(pkg-config --cflags --libs transom) && mpirun -n 4 ./a.out [ROWS] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <transom_notify.h>

enum { COLUMNS = 64, SWEEPS = 20, FLAG = 0 };

static int rank, ranks, rows;
static MPI_Win win;
static volatile long* inbox; /* The flag, then a word for each row. */

static void pass_on(int notified, const long* word, long row, const long* sent) {
  const int next = (rank + 1) % ranks;
  if (notified) {
    MPIX_Put_notify(word, 1, MPI_LONG, next, row, 1, MPI_LONG, 0, win);
  } else {
    MPI_Put(word, 1, MPI_LONG, next, row, 1, MPI_LONG, win);
    MPI_Win_flush(next, win);
    MPI_Accumulate(sent, 1, MPI_LONG, next, FLAG, 1, MPI_LONG, MPI_REPLACE, win);
  }
  notified ? MPI_Win_flush_local(next, win) : MPI_Win_flush(next, win);
}

/* One origin's notifications to a target keep their order, so the count says which words have come. */
static void await(int notified, long count) {
  for (MPI_Count arrived = 0; arrived < count;) {
    if (notified) MPIX_Win_get_notify_value(win, 0, &arrived);
    if (!notified) arrived = inbox[FLAG], MPI_Win_sync(win);
  }
}

/* Each point is the one above plus the one to its left less the one between those, and so its row plus its
 * column plus the corner, which the last rank hands back for the next sweep. */
static void run(int notified) {
  long above[COLUMNS + 1];
  long corner = 0, sent = 0, received = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int sweep = 0; sweep < SWEEPS; ++sweep) {
    for (int column = 0; column <= COLUMNS; ++column) above[column] = (long)rank * COLUMNS + column;
    for (long row = 1; row <= rows; ++row) {
      if (rank != 0) await(notified, ++received);
      long diagonal = above[0];
      above[0] = rank != 0 ? inbox[row] : row + corner;
      for (int column = 1; column <= COLUMNS; ++column) {
        const long upper = above[column];
        above[column] = upper + above[column - 1] - diagonal;
        diagonal = upper;
      }
      if (rank != ranks - 1 || row == rows) ++sent, pass_on(notified, &above[COLUMNS], row, &sent);
    }
    if (rank == 0) await(notified, ++received), corner = inbox[rows];
  }
  const int right = corner == SWEEPS * (rows + (long)ranks * COLUMNS);
  if (rank == 0)
    printf("%s: %.2f us for each row, %s\n", notified ? "notified" : "flagged",
           1e6 * (MPI_Wtime() - start) / SWEEPS / rows, right ? "right" : "WRONG");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  rows = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1000;
  MPI_Win_allocate((rows + 1) * (MPI_Aint)sizeof *inbox, sizeof *inbox, MPI_INFO_NULL, MPI_COMM_WORLD, &inbox,
                   &win);
  inbox[FLAG] = 0;
  MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 1);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  run(0);
  run(1);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  return MPI_Finalize();
}
