/* Window calls of vendors that Transom does not serve. They would act on the empty window behind a handle, so
 * the library exports their names and refuses them. pmpi/extensions.cc catches those that are not listed. */
#pragma once

/* clang-format off */
#define TRANSOM_EXTENSIONS(EXTENSION) \
  /* Cray MPICH */ \
  EXTENSION(Win_complete_stream) EXTENSION(Win_post_stream) EXTENSION(Win_wait_stream) \
  /* Bull's Open MPI, whose other names are among those of notify_entries.h */ \
  EXTENSION(Win_allocate_notify) EXTENSION(Win_test_notify) EXTENSION(Win_wait_notify)
/* clang-format on */
