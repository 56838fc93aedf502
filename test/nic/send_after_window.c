/* 2 ranks. A window leaves the host MPI's memory hooks alone, and the environment too: a buffer that is freed
 * and allocated again at the same address sends its new contents. It can fail only on an RDMA device. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

#include "../rma/test.h"

/* malloc always maps a block of this size afresh. */
enum { ALLOCATED = 40 << 20, SENT = 1 << 20, ROUNDS = 4, CODE = 16 };

static const char* const hooked[] = {"mmap", "munmap", "mremap", "madvise", "brk", "shmat", "shmdt"};
enum { HOOKED = sizeof hooked / sizeof *hooked };

static void read_hooks(char code[HOOKED][CODE]) {
  void* libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  for (int i = 0; i < HOOKED; ++i) memcpy(code[i], dlsym(libc, hooked[i]), CODE);
}

static int fabric_variables(void) {
  int count = 0;
  for (char** entry = environ; *entry != NULL; ++entry) count += strncmp(*entry, "FI_", 3) == 0;
  return count;
}

static void send_fresh_buffer(char contents) {
  char* buffer = memset(malloc(ALLOCATED), rank == 0 ? contents : 0, SENT);
  if (rank == 0) MPI_Send(buffer, SENT, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(buffer, SENT, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(holds_only(buffer, SENT, contents));
  free(buffer);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  send_fresh_buffer(ROUNDS + 1); /* The host installs its hooks, if it has not yet. */
  char before[HOOKED][CODE], after[HOOKED][CODE];
  read_hooks(before);
  const int variables = fabric_variables();

  struct window on = open_window(ALLOCATE, sizeof(int));
  for (int round = 1; round <= ROUNDS; ++round) send_fresh_buffer((char)round);
  read_hooks(after);
  CHECK(memcmp(before, after, sizeof before) == 0);
  CHECK(fabric_variables() == variables);
  close_window(&on);
  return finish_test();
}
