/* Window calls of vendors that Transom does not serve. They would act on the empty window behind a handle, so
 * the library exports their names and refuses them. pmpi/extensions.cc catches those that are not listed. */
#pragma once

/* clang-format off */
#define TRANSOM_EXTENSIONS(EXTENSION) \
  /* Intel MPI */ \
  EXTENSION(Get_notify) EXTENSION(Get_notify_c) EXTENSION(Put_notify) EXTENSION(Put_notify_c) \
  EXTENSION(Win_create_notify) EXTENSION(Win_free_notify) EXTENSION(Win_get_notify) \
  EXTENSION(Win_get_notify_request) EXTENSION(Win_set_notify) \
  /* Cray MPICH */ \
  EXTENSION(Win_complete_stream) EXTENSION(Win_post_stream) EXTENSION(Win_wait_stream) \
  /* Bull's Open MPI, which has three of Intel's names as well */ \
  EXTENSION(Win_allocate_notify) EXTENSION(Win_test_notify) EXTENSION(Win_wait_notify)
/* clang-format on */
