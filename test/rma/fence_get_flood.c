/* 4 ranks. Every MPI_Get issued in a fence epoch is complete, with the target's data, when the closing
 * fence returns, however many gets aim at one target and however many windows are busy. With
 * TEST_MEMORY, both ends are in device memory. */
#include <complex.h>

#include "test.h"

enum { CELLS = 8192, GETS = 3000, PER_FENCE = 100, LONGEST = 48, GROUPS = 2 };

static double complex cell(int owner, int i) { return owner * 1e5 + i - I * (i % 251); }

int main(int argc, char** argv) {
  static double complex cells[CELLS];
  static double complex seen[PER_FENCE * LONGEST];
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const int kind = gpu_wanted() ? DEVICE : SYSTEM;
  if (kind == DEVICE) enter_gpu(rank);
  double complex* mine = allocate_kind(kind, sizeof cells);
  double complex* got = allocate_kind(kind, sizeof seen);
  unsigned seed = 17 + rank;
  for (int i = 0; i < CELLS; i++) cells[i] = cell(rank, i);
  copy_kind(kind, mine, cells, sizeof cells);

  for (int groups = GROUPS; groups >= 1; groups--) { /* two interleaved groups, then one of all */
    MPI_Comm sub;
    MPI_Win win;
    int members, from[PER_FENCE], at[PER_FENCE], len[PER_FENCE];
    MPI_Comm_split(MPI_COMM_WORLD, rank % groups, rank, &sub);
    MPI_Comm_size(sub, &members);
    MPI_Win_create(mine, sizeof cells, sizeof *mine, MPI_INFO_NULL, sub, &win);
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
      copy_kind(kind, seen, got, sizeof seen);
      for (int k = 0; k < PER_FENCE; k++)
        for (int i = 0; i < len[k]; i++)
          CHECK(seen[k * LONGEST + i] == cell(from[k] * groups + rank % groups, at[k] + i));
    }
    MPI_Win_free(&win);
    MPI_Comm_free(&sub);
  }
  free_kind(kind, mine);
  free_kind(kind, got);
  return finish_test();
}
