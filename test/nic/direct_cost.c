/* direct_cost [allocate|dynamic]. 2 ranks, on x86-64 and any MPI. Steps through an eight-byte put and a get,
 * from the MPI call to the first instruction of libfabric or its provider. For each it prints the
 * instructions, those of them that are outside the host MPI's libraries and the program, and the calls of
 * malloc. A count of -1: the provider was not reached. */
#define _GNU_SOURCE
#include <link.h>
#include <stdint.h>
#include <ucontext.h>

#include "../rma/test.h"

#ifdef __x86_64__

enum { TRAP_FLAG = 0x100, MOST_OBJECTS = 512, WARM_UP = 300, TRIES = 5 };
enum owner { OTHER, TRANSOM, PROVIDER };

struct cost {
  long instructions, in_transom, allocations;
  int reached;
};

static struct {
  uintptr_t begin, end;
  enum owner owner;
} code[MOST_OBJECTS];
static int objects;
static volatile struct cost cost;
static volatile int stepping;
static enum owner last_owner;

static int note_object(struct dl_phdr_info* info, size_t size, void* unused) {
  (void)size, (void)unused;
  const char* slash = strrchr(info->dlpi_name, '/');
  const char* name = slash != NULL ? slash + 1 : info->dlpi_name;
  /* The C and C++ libraries count for whoever has called them. */
  if (strstr(name, "libc.so") || strstr(name, "libstdc++") || strstr(name, "ld-linux") ||
      strstr(name, "vdso"))
    return 0;
  const enum owner owner = strstr(name, "libfabric") || strstr(name, "-fi.so") ? PROVIDER
                           : strstr(name, "transom") || strstr(info->dlpi_name, "/transom/interposer")
                               ? TRANSOM
                               : OTHER;
  for (int i = 0; i < info->dlpi_phnum && objects < MOST_OBJECTS; ++i) {
    const ElfW(Phdr)* segment = &info->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) == 0) continue;
    code[objects].begin = info->dlpi_addr + segment->p_vaddr;
    code[objects].end = code[objects].begin + segment->p_memsz;
    code[objects++].owner = owner;
  }
  return 0;
}

static void on_step(int number, siginfo_t* info, void* context) {
  (void)number, (void)info;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const uintptr_t next = registers[REG_RIP];
  for (int i = 0; i < objects; ++i) {
    if (code[i].begin <= next && next < code[i].end) last_owner = code[i].owner;
  }
  cost.reached = last_owner == PROVIDER;
  if (cost.reached || !stepping) {
    registers[REG_EFL] &= ~TRAP_FLAG;
    return;
  }
  registers[REG_EFL] |= TRAP_FLAG;
  ++cost.instructions;
  cost.in_transom += last_owner == TRANSOM;
  cost.allocations +=
      next == (uintptr_t)malloc || next == (uintptr_t)calloc || next == (uintptr_t)posix_memalign;
}

static void measure(const char* name, int put, MPI_Aint at, MPI_Win win) {
  static long word;
  struct cost least = {-1, -1, -1, 0};
  for (int turn = 0; turn < WARM_UP + TRIES; ++turn) {
    if (turn == WARM_UP) objects = 0, dl_iterate_phdr(note_object, NULL);
    cost = (struct cost){0};
    last_owner = OTHER;
    stepping = turn >= WARM_UP;
    if (stepping) __asm__ volatile("int3" ::: "memory");
    put ? MPI_Put(&word, 1, MPI_LONG, 1, at, 1, MPI_LONG, win)
        : MPI_Get(&word, 1, MPI_LONG, 1, at, 1, MPI_LONG, win);
    stepping = 0;
    MPI_Win_flush(1, win);
    if (cost.reached && (!least.reached || cost.instructions < least.instructions)) least = cost;
  }
  printf("%s instructions=%ld in_transom=%ld allocations=%ld\n", name, least.instructions, least.in_transom,
         least.allocations);
}

int main(int argc, char** argv) {
  static long attached[64];
  long* memory = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Aint at = 0;
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
  if (argc > 1 && strcmp(argv[1], "dynamic") == 0) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, attached, sizeof attached);
    MPI_Get_address(attached, &at);
    MPI_Bcast(&at, 1, MPI_AINT, 1, MPI_COMM_WORLD);
  } else {
    MPI_Win_allocate(sizeof attached, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  }
  if (rank == 0) {
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    measure("put", 1, at, win);
    measure("get", 0, at, win);
    MPI_Win_unlock_all(win);
  }
  MPI_Win_free(&win);
  return finish_test();
}

#else

int main(void) {
  fputs("Only x86-64 can step through itself.\n", stderr);
  return 1;
}

#endif
