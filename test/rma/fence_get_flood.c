/* 4 ranks. Every MPI_Get issued in a fence epoch is complete, with the target's data, when the closing
 * fence returns, however many gets aim at one target and however many windows are busy. */
#include <complex.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 8192, GETS = 3000, PER_FENCE = 100, LONGEST = 48, GROUPS = 2 };

static double complex cell(int owner, int i) { return owner * 1e5 + i - I * (i % 251); }

int main(int argc, char** argv) {
  int rank, size, bad = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  double complex *mine = malloc(CELLS * sizeof *mine), *got = malloc(PER_FENCE * LONGEST * sizeof *got);
  unsigned seed = 17 + rank;
  for (int i = 0; i < CELLS; i++) mine[i] = cell(rank, i);
  for (int groups = GROUPS; groups >= 1; groups--) { /* two interleaved groups, then one of all */
    MPI_Comm sub;
    MPI_Win win;
    int members, from[PER_FENCE], at[PER_FENCE], len[PER_FENCE];
    MPI_Comm_split(MPI_COMM_WORLD, rank % groups, rank, &sub);
    MPI_Comm_size(sub, &members);
    MPI_Win_create(mine, CELLS * sizeof *mine, sizeof *mine, MPI_INFO_NULL, sub, &win);
    MPI_Win_fence(0, win);
    for (int done = 0; done < GETS; done += PER_FENCE) {
      for (int k = 0; k < PER_FENCE; k++) {
        from[k] = rand_r(&seed) % 10 ? 0 : rand_r(&seed) % members;
        len[k] = 1 + rand_r(&seed) % LONGEST;
        at[k] = rand_r(&seed) % (CELLS - LONGEST);
        MPI_Get(got + k * LONGEST, len[k], MPI_C_DOUBLE_COMPLEX, from[k], at[k], len[k], MPI_C_DOUBLE_COMPLEX,
                win);
      }
      MPI_Win_fence(0, win);
      for (int k = 0; k < PER_FENCE; k++)
        for (int i = 0; i < len[k]; i++)
          bad += got[k * LONGEST + i] != cell(from[k] * groups + rank % groups, at[k] + i);
    }
    MPI_Win_free(&win);
    MPI_Comm_free(&sub);
  }
  free(mine);
  free(got);

  MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) bad ? printf("%d checks failed\n", bad) : printf("ok\n");
  MPI_Finalize();
  return bad != 0;
}
