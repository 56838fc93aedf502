/* hardened early|late|contained, on 2 ranks of one node that may not inspect each other: from before their
 * first window, from after it, or with IPC namespaces and host names of their own as well. */
#define _GNU_SOURCE
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "local_peers.h"

/* Root could inspect anything, so it gives up its capabilities. */
static void drop_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[2] = {{0}};
  CHECK(syscall(SYS_capset, &header, none) == 0);
}

static void forbid_inspection(void) {
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  const int contained = strcmp(argv[1], "contained") == 0;
  if (!contained) drop_capabilities();
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  if (contained) {
    CHECK(unshare(CLONE_NEWIPC | CLONE_NEWUTS) == 0 && sethostname(rank == 0 ? "c0" : "c1", 2) == 0);
    drop_capabilities();
  }
  if (strcmp(argv[1], "late") == 0) {
    /* Neither window has connected to its target yet. */
    struct window created = open_window(CREATE, 1 << 20);
    struct window allocated = open_window(ALLOCATE, 1 << 20);
    forbid_inspection();
    exchange_bytes(&created, 1 << 20, 1);
    exchange_bytes(&allocated, 1 << 20, 2);
    close_window(&created);
    close_window(&allocated);
  }
  forbid_inspection();
  use_all_flavors();
  return finish_test();
}
