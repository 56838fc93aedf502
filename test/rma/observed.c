/* A known load, for the statistics and the trace: each rank but 0 makes ten small puts and one large get on
 * rank 0, and then rank 1 is late for a fence. The MPI_T counters must show the same. With `hang`, rank 1
 * kills itself in place of that fence, and with `sleep` it waits to be killed. */
#include "test.h"

enum { PUTS = 10, LARGE = 1 << 16 };

static MPI_T_pvar_session session;

static MPI_T_pvar_handle open_counter(const char* name) {
  MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_T_enum values = MPI_T_ENUM_NULL;
  char found[128] = "";
  char help[256] = "";
  int lengths[] = {sizeof found, sizeof help};
  int index = -1, count = 0, continuous = 0, unused[5];
  CHECK(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS);
  CHECK(MPI_T_pvar_get_num(&count) == MPI_SUCCESS && index < count);
  MPI_T_pvar_get_info(index, found, &lengths[0], &unused[0], &unused[1], &type, &values, help, &lengths[1],
                      &unused[2], &unused[3], &continuous, &unused[4]);
  CHECK(strcmp(found, name) == 0 && type == MPI_UNSIGNED_LONG_LONG && continuous && *help != '\0');
  CHECK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count) == MPI_SUCCESS && count == 1);
  return handle;
}

static unsigned long long close_counter(MPI_T_pvar_handle handle) {
  unsigned long long value = 0;
  CHECK(MPI_T_pvar_read(session, handle, &value) == MPI_SUCCESS);
  CHECK(MPI_T_pvar_handle_free(session, &handle) == MPI_SUCCESS);
  return value;
}

int main(int argc, char** argv) {
  static char data[LARGE];
  int level = 0;
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  MPI_T_pvar_session_create(&session);
  struct window on = open_window(CREATE, LARGE + PUTS * ranks);
  MPI_Win_set_name(on.win, "<b>\"caf\xc3\xa9\" & \\ \xff\n</b>, a name of two pieces");
  MPI_T_pvar_handle puts = open_counter("osc_transom_frame_ops");
  MPI_T_pvar_handle got = open_counter("osc_transom_direct_bytes");

  MPI_Win_fence(0, on.win);
  for (int i = 0; rank != 0 && i < PUTS; ++i)
    MPI_Put("x", 1, MPI_CHAR, 0, LARGE + PUTS * rank + i, 1, MPI_CHAR, on.win);
  if (rank != 0) MPI_Get(data, LARGE, MPI_CHAR, 0, 0, LARGE, MPI_CHAR, on.win);
  MPI_Win_fence(0, on.win);
  if (rank == 1) pause_ms(1500);
  if (rank == 1 && argc > 1) raise(strcmp(argv[1], "sleep") == 0 ? SIGSTOP : SIGKILL);
  MPI_Win_fence(0, on.win);

  CHECK(close_counter(puts) == (rank != 0 ? PUTS : 0) && close_counter(got) == (rank != 0 ? LARGE : 0));
  MPI_T_pvar_session_free(&session);
  MPI_T_finalize();
  close_window(&on);
  return finish_test();
}
