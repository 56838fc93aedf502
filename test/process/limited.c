/* limited file_size KIB | descriptors, on 2 ranks of one node. Windows need no room in a file, and after the
 * first they need no descriptor. */
#include <sys/resource.h>
#include <unistd.h>

#include "local_peers.h"

static void set_limit(int resource, rlim_t value) {
  struct rlimit limit;
  getrlimit(resource, &limit);
  limit.rlim_cur = value;
  CHECK(setrlimit(resource, &limit) == 0);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  const int resource = strcmp(argv[1], "file_size") == 0 ? RLIMIT_FSIZE : RLIMIT_NOFILE;
  struct rlimit before;
  getrlimit(resource, &before);
  if (resource == RLIMIT_NOFILE) {
    struct window first = open_window(CREATE, 8);
    const int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    set_limit(resource, lowest_free);
    close_window(&first);
  } else {
    set_limit(resource, (rlim_t)atoi(argv[2]) << 10);
  }
  use_all_flavors();
  set_limit(resource, before.rlim_cur);
  return finish_test();
}
