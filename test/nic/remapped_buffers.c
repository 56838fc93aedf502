/* 2 ranks. No registration outlives its pages: buffers, created windows and attached memory get new pages at
 * the same address in every way that a program has, and the NIC must find the new ones. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../rma/test.h"

/* Only the middle of a mapping is used, which must not keep the program from moving the whole. */
enum { BYTES = 128 << 10, MAPPED = 3 * BYTES, ALLOCATED = 40 << 20 };
enum way { KEEP, UNMAP, MAP_OVER, MOVE_AWAY, MOVE_OVER, DISCARD, FREE, WAYS };

static char* map(void* at) {
  char* mapping =
      mmap(at, MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
  CHECK(mapping != MAP_FAILED);
  return mapping;
}

/* Not the C library's function: the hook that UCX 1.13 puts there drops the last argument. */
static void move(char* from, char* to) {
  CHECK(syscall(SYS_mremap, from, MAPPED, MAPPED, MREMAP_MAYMOVE | MREMAP_FIXED, to) == (long)to);
}

static char* renew(char* memory, enum way way) {
  if (way == FREE) return free(memory), malloc(ALLOCATED);
  if (way == DISCARD) CHECK(madvise(memory, MAPPED, MADV_DONTNEED) == 0);
  if (way == UNMAP) munmap(memory, MAPPED);
  if (way == MOVE_AWAY) move(memory, map(NULL));
  if (way == MOVE_OVER) move(map(NULL), memory);
  return way == UNMAP || way == MAP_OVER || way == MOVE_AWAY ? map(memory) : memory;
}

/* Each rank writes `contents` to the other's window from the buffer, and reads it back into the buffer. */
static void use_as_buffer(const struct window* on, char* buffer, char contents) {
  memset(buffer, contents, BYTES);
  MPI_Win_fence(0, on->win);
  MPI_Put(buffer, BYTES, MPI_CHAR, 1 - rank, 0, BYTES, MPI_CHAR, on->win);
  MPI_Win_fence(0, on->win);
  CHECK(holds_only(on->base, BYTES, contents));
  memset(buffer, 0, BYTES);
  MPI_Get(buffer, BYTES, MPI_CHAR, 1 - rank, 0, BYTES, MPI_CHAR, on->win);
  MPI_Win_fence(0, on->win);
  CHECK(holds_only(buffer, BYTES, contents));
}

static void use_as_window(char* memory, char contents, int dynamic) {
  static char source[BYTES];
  MPI_Aint at[2] = {0, 0};
  MPI_Win win = MPI_WIN_NULL;
  if (dynamic) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, memory, BYTES);
    MPI_Get_address(memory, &at[rank]);
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, at, 1, MPI_AINT, MPI_COMM_WORLD);
  } else {
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  }
  memset(source, contents, BYTES);
  MPI_Win_fence(0, win);
  MPI_Put(source, BYTES, MPI_CHAR, 1 - rank, at[1 - rank], BYTES, MPI_CHAR, win);
  MPI_Win_fence(0, win);
  CHECK(holds_only(memory, BYTES, contents));
  MPI_Win_free(&win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  struct window on = open_window(ALLOCATE, BYTES);
  char contents = 0;
  for (enum way way = KEEP; way < WAYS; ++way) {
    char* memory = way == FREE ? malloc(ALLOCATED) : map(NULL);
    for (int round = 0; round < 2; ++round) {
      use_as_buffer(&on, memory + BYTES, ++contents);
      use_as_window(memory + BYTES, ++contents, 0);
      use_as_window(memory + BYTES, ++contents, 1);
      memory = renew(memory, way);
    }
    way == FREE ? free(memory) : (void)munmap(memory, MAPPED);
  }
  close_window(&on);
  return finish_test();
}
