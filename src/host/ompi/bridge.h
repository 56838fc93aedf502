/* Open MPI's internal headers are not valid C++, so component.c has them to itself. This is what it
 * and the C++ side offer each other. */
#pragma once

#include <mpi.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* From component.c. */

void* transom_window_of(MPI_Win win);
const char* transom_window_name(MPI_Win win);
/* NULL if the setting has no MCA variable. */
const char* transom_variable(const char* name);
void transom_enter_progress_loop(void);
void transom_drive_host(void);
MPI_Request transom_finished_request(void);
/* NULL if there is no memory. The request lasts until it has been both finished and freed. */
MPI_Request transom_pending_request(MPI_Win win);
void transom_finish_request(void* request, int code);

/* From lifecycle.cc. */

struct transom_setting {
  const char* name;
  const char* help;
  const char* value;
};
/* Zero if there is no such setting. The strings last until the next call. */
int transom_describe_setting(size_t index, struct transom_setting* setting);
void transom_check_settings(void);
int transom_progress(void);
void transom_stop(void);

int transom_open_window(MPI_Win win, void** base, size_t size, int disp_unit, MPI_Comm comm, MPI_Info info,
                        int flavor, void** window);
int transom_close_window(void* window);
void transom_destroy_window(void* window);
/* NULL if there is no such hint. */
const char* transom_hint_key(void* window, size_t index);
const char* transom_set_hint(void* window, const char* key, const char* value);

/* From calls.cc: the functions of an osc module. */

int transom_shared_query(MPI_Win win, int rank, size_t* size, int* disp_unit, void* base);
int transom_attach(MPI_Win win, void* base, size_t size);
int transom_detach(MPI_Win win, const void* base);
int transom_put(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                MPI_Datatype target_type, MPI_Win win);
int transom_get(void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                MPI_Datatype target_type, MPI_Win win);
int transom_accumulate(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp,
                       int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win);
int transom_get_accumulate(const void* origin, int count, MPI_Datatype type, void* result, int result_count,
                           MPI_Datatype result_type, int rank, ptrdiff_t disp, int target_count,
                           MPI_Datatype target_type, MPI_Op op, MPI_Win win);
int transom_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, ptrdiff_t disp,
                         MPI_Op op, MPI_Win win);
int transom_compare_and_swap(const void* origin, const void* compare, void* result, MPI_Datatype type,
                             int rank, ptrdiff_t disp, MPI_Win win);
int transom_rput(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                 MPI_Datatype target_type, MPI_Win win, MPI_Request* request);
int transom_rget(void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                 MPI_Datatype target_type, MPI_Win win, MPI_Request* request);
int transom_raccumulate(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp,
                        int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
                        MPI_Request* request);
int transom_rget_accumulate(const void* origin, int count, MPI_Datatype type, void* result, int result_count,
                            MPI_Datatype result_type, int rank, ptrdiff_t disp, int target_count,
                            MPI_Datatype target_type, MPI_Op op, MPI_Win win, MPI_Request* request);
int transom_fence(int asserts, MPI_Win win);
int transom_start(MPI_Group group, int asserts, MPI_Win win);
int transom_complete(MPI_Win win);
int transom_post(MPI_Group group, int asserts, MPI_Win win);
int transom_wait(MPI_Win win);
int transom_test(MPI_Win win, int* flag);
int transom_lock(int lock_type, int rank, int asserts, MPI_Win win);
int transom_unlock(int rank, MPI_Win win);
int transom_lock_all(int asserts, MPI_Win win);
int transom_unlock_all(MPI_Win win);
int transom_sync(MPI_Win win);
int transom_flush(int rank, MPI_Win win);
int transom_flush_all(MPI_Win win);
int transom_flush_local(int rank, MPI_Win win);
int transom_flush_local_all(MPI_Win win);

#ifdef __cplusplus
}
#endif
