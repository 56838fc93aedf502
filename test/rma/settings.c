/* Run with TRANSOM_WARN_AFTER=7min. Settings are MPI_T control variables: they show the environment's
 * values, and what is written before the first window counts. The last rank then comes late to a
 * fence, for the runner to find the others' reports. */
#include "test.h"

static MPI_T_cvar_handle open_variable(const char* name) {
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_T_enum values = MPI_T_ENUM_NULL;
  char found[128] = "";
  char help[256] = "";
  int lengths[] = {sizeof found, sizeof help};
  int index = -1;
  int count = 0;
  int unused[3];
  CHECK(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS);
  CHECK(MPI_T_cvar_get_num(&count) == MPI_SUCCESS && index < count);
  MPI_T_cvar_get_info(index, found, &lengths[0], &unused[0], &type, &values, help, &lengths[1], &unused[1],
                      &unused[2]);
  CHECK(strcmp(found, name) == 0 && type == MPI_CHAR && strstr(help, "TRANSOM_") != NULL);
  CHECK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) == MPI_SUCCESS);
  return handle;
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  char value[2048];
  int level = 0;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  MPI_T_cvar_handle route = open_variable("osc_transom_route");
  MPI_T_cvar_handle warn_after = open_variable("osc_transom_warn_after");
  CHECK(MPI_T_cvar_read(route, value) == MPI_SUCCESS && strcmp(value, "auto") == 0);
  CHECK(MPI_T_cvar_read(warn_after, value) == MPI_SUCCESS && strcmp(value, "7min") == 0);
  CHECK(MPI_T_cvar_write(warn_after, "20ms") == MPI_SUCCESS);
  CHECK(MPI_T_cvar_read(warn_after, value) == MPI_SUCCESS && strcmp(value, "20ms") == 0);
  MPI_T_cvar_handle_free(&route);
  MPI_T_cvar_handle_free(&warn_after);

  struct window on = open_window(ALLOCATE, 8);
  MPI_Win_set_name(on.win, "late \"one\"");
  if (rank == ranks - 1) pause_ms(1000);
  MPI_Win_fence(0, on.win);
  close_window(&on);
  MPI_T_finalize();
  return finish_test();
}
