/* Most of Open MPI's internal headers are not valid C++, so the C files have them to themselves. This is what
 * they and the C++ side offer each other. */
#pragma once

#include "ompi_config.h"
/* That header comes first. */
#include "mpi.h"
#include "ompi/mca/osc/osc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* From component.c. */

/* The C++ side's window follows this struct in memory, which spares each call a load. */
typedef struct __attribute__((aligned(16))) {
  ompi_osc_base_module_t super;
  int hidden_index; /* Of the Fortran handle, after a refused free; otherwise zero. */
} transom_module_t;

extern __attribute__((visibility("hidden"))) const size_t transom_module_offset; /* In a window. */
void transom_restore_index(MPI_Win win);

static inline void* transom_window_of(MPI_Win win) {
  transom_module_t* module = *(transom_module_t**)((char*)win + transom_module_offset);
  if (__builtin_expect(module->hidden_index != 0, 0)) transom_restore_index(win);
  return module + 1;
}

/* Zero for a window of another component's. */
int transom_serves(MPI_Win win);
const char* transom_window_name(MPI_Win win);
/* NULL if the setting has no MCA variable. */
const char* transom_variable(const char* name);
void transom_enter_progress_loop(void);
void transom_drive_host(void);

/* From requests.c. */

void transom_open_requests(void);
void transom_close_requests(void);
extern __attribute__((visibility("hidden"))) const MPI_Request transom_finished_request;
/* NULL if there is no memory. The request lasts until it has been both finished and freed. */
MPI_Request transom_pending_request(MPI_Win win);
void transom_finish_request(void* request, int code);

/* From waits.c. */

/* At the end of MPI_Init, when no other thread can be in a wait. */
void transom_replace_waits(void);
void transom_restore_waits(void);

/* From info.c. */

void transom_open_info(MPI_Win win);
void transom_close_info(MPI_Win win);

/* From lifecycle.cc. */

struct transom_setting {
  const char* name;
  const char* help;
  const char* value;
};
/* Zero if there is no such setting. The strings last until the next call. */
int transom_describe_setting(size_t index, struct transom_setting* setting);
void transom_register_counters(void);
void transom_check_settings(void);
void transom_watch_for_finalize(void);
int transom_progress(void);
void transom_stop(void);

extern const size_t transom_window_bytes;
int transom_open_window(MPI_Win win, void** base, size_t size, int disp_unit, MPI_Comm comm, MPI_Info info,
                        int flavor, void* window);
int transom_close_window(void* window);
void transom_destroy_window(void* window);
/* The value of the hint with that index, and its key; NULL beyond the last. */
const char* transom_hint(void* window, size_t index, const char** key);
const char* transom_set_hint(void* window, const char* key, const char* value);

/* From memory.cc. At the end of MPI_Init. */
void transom_serve_alloc_mem(void);

/* From calls.cc. Sets all functions but osc_free. */
void transom_fill_module(ompi_osc_base_module_t* module);

#ifdef __cplusplus
}
#endif
