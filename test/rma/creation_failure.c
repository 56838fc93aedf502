/* 2 ranks or more. A creation that fails on one rank fails on all, leaks nothing, and spoils no later one. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "test.h"

enum { ROUNDS = 2100 }; /* More than a host has windows or communicators. */

/* Open MPI 4 reports most failed creations as MPI_ERR_WIN, whatever its component says. */
static int fails_with(int wanted, int error_class) {
  return error_class == wanted || (COMPONENT && error_class == MPI_ERR_WIN);
}

static int count_lines(const char* path) {
  int lines = 0;
  FILE* file = fopen(path, "r");
  for (int c = 0; file != NULL && (c = fgetc(file)) != EOF;) lines += c == '\n';
  if (file != NULL) fclose(file);
  return lines;
}

static int count_files(void) {
  int files = 0;
  DIR* folder = opendir("/proc/self/fd");
  while (folder != NULL && readdir(folder) != NULL) ++files;
  if (folder != NULL) closedir(folder);
  return files;
}

static int allocate(MPI_Aint on_last_rank, int shared) {
  void* base = NULL;
  MPI_Win win = MPI_WIN_NULL;
  const MPI_Aint bytes = rank == ranks - 1 ? on_last_rank : 1 << 20;
  const int code = shared ? MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win)
                          : MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  CHECK((code == MPI_SUCCESS) == (win != MPI_WIN_NULL));
  if (code == MPI_SUCCESS) MPI_Win_free(&win);
  return class_of(code);
}

/* Transom starts with the first window, and needs 64 MiB of address space for that. */
static int allocate_in_little_space(void) {
  char pages[32] = "";
  FILE* file = fopen("/proc/self/statm", "r");
  CHECK(file != NULL && fgets(pages, sizeof pages, file) != NULL && fclose(file) == 0);
  struct rlimit usual;
  getrlimit(RLIMIT_AS, &usual);
  const rlim_t little = atol(pages) * getpagesize() + (48 << 20);
  if (rank == ranks - 1) setrlimit(RLIMIT_AS, &(struct rlimit){little, usual.rlim_max});
  const int error_class = allocate(8, 0);
  setrlimit(RLIMIT_AS, &usual);
  return error_class;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const MPI_Aint too_much = (MPI_Aint)1 << 56;
  const int one_host = flavors() > SHARED;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  CHECK(fails_with(MPI_ERR_NO_MEM, allocate_in_little_space()));
  CHECK(fails_with(MPI_ERR_NO_MEM, allocate(too_much, 0)));
  CHECK(fails_with(one_host ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED, allocate(too_much, 1)));
  /* Open MPI 4 rejects this itself, on that rank alone. */
  CHECK(COMPONENT || fails_with(MPI_ERR_SIZE, allocate(-1, 0)));
  CHECK(allocate(8, 0) == MPI_SUCCESS);

  const int mappings = count_lines("/proc/self/maps");
  const int files = count_files();
  const int log = dup(STDERR_FILENO);
  const int nowhere = open("/dev/null", O_WRONLY);
  int refusals = 0;
  dup2(nowhere, STDERR_FILENO);
  for (int i = 0; i < ROUNDS; ++i) refusals += fails_with(MPI_ERR_NO_MEM, allocate(too_much, 0));
  dup2(log, STDERR_FILENO);
  CHECK(refusals == ROUNDS);
  CHECK(count_lines("/proc/self/maps") < mappings + ROUNDS / 20);
  CHECK(count_files() < files + ROUNDS / 100);
  CHECK(allocate(8, 0) == MPI_SUCCESS);
  return finish_test();
}
