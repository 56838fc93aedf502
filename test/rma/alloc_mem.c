/* 2 ranks. Windows that are created on memory from MPI_Alloc_mem, which counters show to be mapped or not.
 *
 *   alloc_mem         plain memory
 *   alloc_mem hints   memory with a hint that only the host MPI can honour
 *   alloc_mem mixed   only rank 1's memory is from MPI_Alloc_mem */
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

enum { GUARD = 24, ROUNDS = 20 };

static char* take(MPI_Aint bytes, MPI_Info info) {
  char* memory = NULL;
  CHECK(MPI_Alloc_mem(bytes, info, &memory) == MPI_SUCCESS);
  memset(memory, 'g', bytes);
  return memory;
}

/* On all of `memory` but GUARD bytes at each end. Its first word counts, and the rest is put and got. */
static void use_as_window(char* memory, MPI_Aint bytes) {
  const int peer = 1 - rank;
  const MPI_Aint size = bytes - 2 * GUARD;
  const int length = size - sizeof(long);
  const long one = 1;
  long* count = (long*)(memory + GUARD);
  char* data = malloc(length);
  MPI_Win win = MPI_WIN_NULL;
  *count = 0;
  MPI_Win_create(count, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  CHECK(served_by_transom(win));
  MPI_Win_fence(0, win);
  MPI_Get(data, length, MPI_CHAR, peer, sizeof(long), length, MPI_CHAR, win);
  MPI_Win_fence(0, win);
  CHECK(holds_only(data, length, 'g'));
  for (int round = 0; round < ROUNDS; ++round) {
    memset(data, round + rank, length);
    MPI_Put(data, length, MPI_CHAR, peer, sizeof(long), length, MPI_CHAR, win);
    for (int target = 0; target < ranks; ++target)
      MPI_Accumulate(&one, 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(*count == 2 * (round + 1) && holds_only((char*)(count + 1), length, round + peer));
    MPI_Win_fence(0, win);
  }
  MPI_Win_free(&win);
  CHECK(*count == 2 * ROUNDS);
  CHECK(holds_only(memory, GUARD, 'g') && holds_only(memory + bytes - GUARD, GUARD, 'g'));
  free(data);
}

/* A get into the origin's own window is complete for the other rank's next epoch too. */
static void relay_through_window(long* words) {
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(words, 2 * sizeof *words, sizeof *words, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  for (long round = 0; round < 200; ++round) {
    long seen = -1;
    words[0] = round;
    MPI_Win_fence(0, win);
    if (rank == 1) MPI_Get(words + 1, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Get(&seen, 1, MPI_LONG, 1, 1, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    CHECK(rank == 1 || seen == round);
  }
  MPI_Win_free(&win);
}

static void keep_from_child(char* memory, size_t bytes) {
  memset(memory, 'p', bytes);
  const pid_t child = fork();
  if (child == 0)
    _exit(holds_only(memory, bytes, 'p') && holds_only(memset(memory, 'c', bytes), bytes, 'c') ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0 && holds_only(memory, bytes, 'p'));
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const int hinted = argc > 1 && strcmp(argv[1], "hints") == 0;
  const int own = argc > 1 && strcmp(argv[1], "mixed") == 0 && rank == 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, hinted ? "mpi_minimum_memory_alignment" : "alloc_shm", hinted ? "64" : "true");

  char* kept = take(100, MPI_INFO_NULL);
  void* nothing = NULL;
  CHECK(MPI_Alloc_mem(0, MPI_INFO_NULL, &nothing) == MPI_SUCCESS && MPI_Free_mem(nothing) == MPI_SUCCESS);
  const MPI_Aint sizes[] = {64, 5000, 64 << 10, (64 << 10) + 8, 3 << 20, 2 << 20, 5000};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
    char* memory = own ? memset(malloc(sizes[i]), 'g', sizes[i])
                       : take(sizes[i], hinted || i % 2 ? info : MPI_INFO_NULL);
    use_as_window(memory, sizes[i]);
    relay_through_window((long*)(memory + (i % 2 ? sizes[i] - 16 : sizes[i] / 16 * 8)));
    if (argc == 1) keep_from_child(memory, sizes[i]);
    if (own) {
      free(memory);
    } else {
      CHECK(MPI_Free_mem(memory) == MPI_SUCCESS);
    }
  }
  MPI_Info_free(&info);

  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  CHECK(MPI_Alloc_mem(-1, MPI_INFO_NULL, &nothing) != MPI_SUCCESS);
  const int status = finish_test();
  return status != 0 || !holds_only(kept, 100, 'g');
}
