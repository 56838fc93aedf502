/* pinned_memory [WINDOW_MIB]. Prints what rank 0 has pinned beyond its window once it has worked with one
 * peer, and how much more for each of the others. Every kind of operation is used, and many buffers. */
#include "../rma/test.h"

enum { BLOCK = 2 << 20, BLOCKS = 16, WORDS = 1 << 15 };

static long pinned_kib(void) {
  char line[256];
  long kib = -1;
  FILE* status = fopen("/proc/self/status", "r");
  while (kib < 0 && fgets(line, sizeof line, status) != NULL) {
    if (strncmp(line, "VmPin:", 6) == 0) kib = atol(line + 6);
  }
  fclose(status);
  return kib;
}

static void work_with(int peer, const struct window* on, char* buffers, int blocks) {
  static long ones[WORDS], old[WORDS];
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, on->win);
  MPI_Get_accumulate(ones, WORDS, MPI_LONG, old, WORDS, MPI_LONG, peer, 0, WORDS, MPI_LONG, MPI_SUM, on->win);
  MPI_Win_flush(peer, on->win);
  for (char* buffer = buffers; buffer != buffers + (long)blocks * BLOCK; buffer += BLOCK) {
    char first = 0;
    MPI_Put(memset(buffer, peer, BLOCK), BLOCK, MPI_CHAR, peer, 0, BLOCK, MPI_CHAR, on->win);
    MPI_Win_flush(peer, on->win);
    MPI_Get(&first, 1, MPI_CHAR, peer, BLOCK - 1, 1, MPI_CHAR, on->win);
    MPI_Win_flush(peer, on->win);
    CHECK(first == peer);
  }
  MPI_Win_unlock(peer, on->win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const long window_bytes = argc > 1 ? atol(argv[1]) << 20 : BLOCK;
  /* The host pins its own buffers first. */
  MPI_Aint addresses[MOST_RANKS] = {0};
  MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, addresses, 1, MPI_AINT, MPI_COMM_WORLD);
  const long of_host = pinned_kib();
  struct window on = open_window(ALLOCATE, window_bytes);
  if (rank == 0) {
    char* buffers = malloc((long)BLOCKS * BLOCK);
    work_with(1, &on, buffers, 1);
    const long with_one = pinned_kib();
    for (int peer = 2; peer < ranks; ++peer) work_with(peer, &on, buffers, 1);
    const long with_all = pinned_kib();
    work_with(1, &on, buffers, BLOCKS);
    const long cached = pinned_kib();
    free(buffers);
    for (int tries = 0; tries < 100 && with_all != 0 && pinned_kib() >= with_all; ++tries) pause_ms(100);
    const long others = of_host + window_bytes / 1024;
    printf("pinned: most_kib=%ld after_free_kib=%ld each_peer_kib=%ld\n", cached - others,
           pinned_kib() - others, ranks > 2 ? (with_all - with_one) / (ranks - 2) : 0);
  }
  close_window(&on);
  return finish_test();
}
