/* Times puts and gets between the device memory of two ranks, each followed by a fence.
 *
 * Usage: TEST_MEMORY=VENDOR gpu direct|staged
 * `direct` gives MPI the device addresses. `staged` is what a program must do for an MPI that takes
 * none: the window is pinned host memory, and both ranks copy by hand. Prints `PATTERN=microseconds`,
 * the median of several rounds. */
#include <mpi.h>

#include "../../test/rma/memory.h"
#include "bench.h"

enum { LARGE = 16 << 20, ROUNDS = 9 };

static int staged;
static MPI_Win win;
static char *buffer, *memory;           /* on the device */
static char *host_buffer, *host_memory; /* if staged */
static char expected[LARGE];

/* With pinned memory at one end, it has finished on return. */
static void copy(void* to, const void* from, int bytes) { vendor->copy(gpu_ordinal, to, from, bytes, 0); }

static void put(int bytes) {
  if (rank == 0 && staged) copy(host_buffer, buffer, bytes);
  if (rank == 0) MPI_Put(staged ? host_buffer : buffer, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  if (rank == 1 && staged) copy(memory, host_memory, bytes);
  MPI_Win_fence(0, win); /* Only now may the next put come. */
}

/* From ordinary memory. */
static void put_from_host(int bytes) {
  if (rank == 0) MPI_Put(expected, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  if (rank == 1 && staged) copy(memory, host_memory, bytes);
  MPI_Win_fence(0, win);
}

static void get(int bytes) {
  if (rank == 1 && staged) copy(host_memory, memory, bytes);
  MPI_Win_fence(0, win);
  if (rank == 0) MPI_Get(staged ? host_buffer : buffer, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  if (rank == 0 && staged) copy(buffer, host_buffer, bytes);
}

static void measure(const char* name, void (*step)(int), int bytes) {
  static char found[LARGE], fill;
  const int gives = rank == (step == get ? 1 : 0);
  char* mine = rank == 0 ? buffer : memory;
  memset(expected, ++fill, bytes);
  if (gives) copy_kind(DEVICE, mine, expected, bytes);
  MPI_Win_fence(0, win);

  const int steps = bytes == LARGE ? 5 : 500;
  double seconds[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    const double start = MPI_Wtime();
    for (int i = 0; i < steps; i++) step(bytes);
    seconds[round] = (MPI_Wtime() - start) / steps;
  }

  copy_kind(DEVICE, found, mine, bytes);
  if (memcmp(found, expected, bytes) != 0) {
    fprintf(stderr, "rank %d: wrong data: %s\n", rank, name);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  qsort(seconds, ROUNDS, sizeof *seconds, ascending);
  if (rank == 0) printf("%s=%.2f\n", name, seconds[ROUNDS / 2] * 1e6);
}

int main(int argc, char** argv) {
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  staged = argc == 2 && strcmp(argv[1], "staged") == 0;
  if (size != 2 || argc != 2 || (!staged && strcmp(argv[1], "direct") != 0)) {
    if (rank == 0) fprintf(stderr, "usage, on 2 ranks: gpu direct|staged\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  enter_gpu(rank);
  buffer = allocate_kind(DEVICE, LARGE);
  memory = allocate_kind(DEVICE, LARGE);
  if (staged) host_buffer = allocate_kind(PINNED, LARGE), host_memory = allocate_kind(PINNED, LARGE);
  MPI_Win_create(staged ? host_memory : memory, LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);

  measure("put_8_bytes", put, 8);
  measure("get_8_bytes", get, 8);
  measure("put_16_mib", put, LARGE);
  measure("get_16_mib", get, LARGE);
  measure("put_8_bytes_from_host", put_from_host, 8);
  measure("put_16_mib_from_host", put_from_host, LARGE);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
