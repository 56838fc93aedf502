/* The hang that Transom exists to end, in small. The ranks form six sub-communicators. In each, all flood one
 * target with gets between GPU buffers in fence epochs, some short and some long enough for the NIC. Each of
 * 50 runs has a new window, and so new keys. */
#include "../rma/test.h"

enum { GROUPS = 6, RUNS = 50, EPOCHS = 2, GETS = 24, LONGEST = 4200, WORDS = 4 * LONGEST };

static long word(int run, int owner, int i) { return (run * 1000L + owner) * WORDS + i; }

static void flood(int run, MPI_Comm group, long* mine, long* got) {
  static long words[GETS * LONGEST];
  static unsigned seed;
  int members = 0;
  MPI_Comm_size(group, &members);
  for (int i = 0; i < WORDS; i++) words[i] = word(run, rank, i);
  copy_kind(DEVICE, mine, words, WORDS * sizeof(long));

  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(mine, WORDS * sizeof(long), sizeof(long), MPI_INFO_NULL, group, &win);
  MPI_Win_fence(0, win);
  for (int epoch = 0; epoch < EPOCHS; epoch++) {
    int from[GETS], at[GETS], length[GETS];
    for (int k = 0; k < GETS; k++) {
      seed += rank;
      from[k] = rand_r(&seed) % 4 ? 0 : rand_r(&seed) % members;
      length[k] = k % 8 == 0 ? LONGEST : 1 + rand_r(&seed) % 100;
      at[k] = rand_r(&seed) % (WORDS - LONGEST);
      MPI_Get(got + (long)k * LONGEST, length[k], MPI_LONG, from[k], at[k], length[k], MPI_LONG, win);
    }
    MPI_Win_fence(0, win);
    int wrong = 0;
    for (int k = 0; k < GETS; k++) {
      copy_kind(DEVICE, words, got + (long)k * LONGEST, length[k] * sizeof(long));
      for (int i = 0; i < length[k]; i++)
        wrong += words[i] != word(run, from[k] * GROUPS + rank % GROUPS, at[k] + i);
    }
    CHECK(wrong == 0);
  }
  MPI_Win_free(&win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  enter_gpu(rank);
  /* Without a window of all ranks, Transom cannot keep MPICH over TCP from hanging in MPI_Finalize. */
  struct window of_all = open_window(ALLOCATE, 0);
  close_window(&of_all);
  long* mine = allocate_kind(DEVICE, WORDS * sizeof(long));
  long* got = allocate_kind(DEVICE, sizeof(long) * GETS * LONGEST);
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % GROUPS, rank, &group);
  for (int run = 0; run < RUNS; run++) flood(run, group, mine, got);
  MPI_Comm_free(&group);
  free_kind(DEVICE, mine);
  free_kind(DEVICE, got);
  return finish_test();
}
