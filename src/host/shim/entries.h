/* The entry points that the interposition library takes over, and what it and a module offer each
 * other. Each row is ENTRY(name, parameters, arguments). */
#pragma once

#ifdef __cplusplus
#include <mpi.h>
#else
/* The library itself serves every ABI. It passes each handle on as a whole register, and looks at none. */
#include <stdint.h>
typedef uintptr_t MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Info, MPI_Op, MPI_Request, MPI_Win;
typedef uintptr_t MPI_T_enum, MPI_T_cvar_handle, MPI_T_pvar_handle, MPI_T_pvar_session;
typedef intptr_t MPI_Aint, MPI_Count;
typedef struct transom_opaque_status MPI_Status;
#endif

/* clang-format off */

#define TRANSOM_SIZED_ENTRIES(ENTRY, C, Count, Unit) \
  ENTRY(Win_create##C, (void* base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win* win), \
        (base, size, unit, info, comm, win)) \
  ENTRY(Win_allocate##C, (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win), \
        (size, unit, info, comm, base, win)) \
  ENTRY(Win_allocate_shared##C, \
        (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win), \
        (size, unit, info, comm, base, win)) \
  ENTRY(Win_shared_query##C, (MPI_Win win, int rank, MPI_Aint* size, Unit* unit, void* base), \
        (win, rank, size, unit, base)) \
  ENTRY(Put##C, (const void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count), MPI_Win win), \
        (a, a_count, a_type, rank, disp, count, type, win)) \
  ENTRY(Get##C, (void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count), MPI_Win win), \
        (a, a_count, a_type, rank, disp, count, type, win)) \
  ENTRY(Accumulate##C, (const void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count), MPI_Op op, MPI_Win win), \
        (a, a_count, a_type, rank, disp, count, type, op, win)) \
  ENTRY(Get_accumulate##C, \
        (const void* TRANSOM_BUFFER(a, Count), void* TRANSOM_BUFFER(b, Count), TRANSOM_TARGET(Count), \
         MPI_Op op, MPI_Win win), \
        (a, a_count, a_type, b, b_count, b_type, rank, disp, count, type, op, win)) \
  ENTRY(Rput##C, (const void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count), MPI_Win win, MPI_Request* r), \
        (a, a_count, a_type, rank, disp, count, type, win, r)) \
  ENTRY(Rget##C, (void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count), MPI_Win win, MPI_Request* r), \
        (a, a_count, a_type, rank, disp, count, type, win, r)) \
  ENTRY(Raccumulate##C, \
        (const void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count), MPI_Op op, MPI_Win win, MPI_Request* r), \
        (a, a_count, a_type, rank, disp, count, type, op, win, r)) \
  ENTRY(Rget_accumulate##C, \
        (const void* TRANSOM_BUFFER(a, Count), void* TRANSOM_BUFFER(b, Count), TRANSOM_TARGET(Count), \
         MPI_Op op, MPI_Win win, MPI_Request* r), \
        (a, a_count, a_type, b, b_count, b_type, rank, disp, count, type, op, win, r))

#define TRANSOM_BUFFER(name, Count) name, Count name##_count, MPI_Datatype name##_type
#define TRANSOM_TARGET(Count) int rank, MPI_Aint disp, Count count, MPI_Datatype type

#define TRANSOM_WINDOW_ENTRIES(ENTRY) \
  TRANSOM_SIZED_ENTRIES(ENTRY, , int, int) \
  ENTRY(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win* win), (info, comm, win)) \
  ENTRY(Alloc_mem, (MPI_Aint size, MPI_Info info, void* base), (size, info, base)) \
  ENTRY(Free_mem, (void* base), (base)) \
  ENTRY(Win_free, (MPI_Win* win), (win)) \
  ENTRY(Win_attach, (MPI_Win win, void* base, MPI_Aint size), (win, base, size)) \
  ENTRY(Win_detach, (MPI_Win win, const void* base), (win, base)) \
  ENTRY(Win_get_attr, (MPI_Win win, int keyval, void* value, int* flag), (win, keyval, value, flag)) \
  ENTRY(Win_get_group, (MPI_Win win, MPI_Group* group), (win, group)) \
  ENTRY(Win_get_info, (MPI_Win win, MPI_Info* info), (win, info)) \
  ENTRY(Win_set_info, (MPI_Win win, MPI_Info info), (win, info)) \
  ENTRY(Fetch_and_op, \
        (const void* a, void* b, MPI_Datatype type, int rank, MPI_Aint disp, MPI_Op op, MPI_Win win), \
        (a, b, type, rank, disp, op, win)) \
  ENTRY(Compare_and_swap, \
        (const void* a, const void* compare, void* b, MPI_Datatype type, int rank, MPI_Aint disp, MPI_Win win), \
        (a, compare, b, type, rank, disp, win)) \
  ENTRY(Win_fence, (int asserts, MPI_Win win), (asserts, win)) \
  ENTRY(Win_post, (MPI_Group group, int asserts, MPI_Win win), (group, asserts, win)) \
  ENTRY(Win_start, (MPI_Group group, int asserts, MPI_Win win), (group, asserts, win)) \
  ENTRY(Win_complete, (MPI_Win win), (win)) \
  ENTRY(Win_wait, (MPI_Win win), (win)) \
  ENTRY(Win_test, (MPI_Win win, int* flag), (win, flag)) \
  ENTRY(Win_lock, (int lock_type, int rank, int asserts, MPI_Win win), (lock_type, rank, asserts, win)) \
  ENTRY(Win_unlock, (int rank, MPI_Win win), (rank, win)) \
  ENTRY(Win_lock_all, (int asserts, MPI_Win win), (asserts, win)) \
  ENTRY(Win_unlock_all, (MPI_Win win), (win)) \
  ENTRY(Win_flush, (int rank, MPI_Win win), (rank, win)) \
  ENTRY(Win_flush_all, (MPI_Win win), (win)) \
  ENTRY(Win_flush_local, (int rank, MPI_Win win), (rank, win)) \
  ENTRY(Win_flush_local_all, (MPI_Win win), (win)) \
  ENTRY(Win_sync, (MPI_Win win), (win))

#define TRANSOM_LIFECYCLE_ENTRIES(ENTRY) \
  ENTRY(Init, (int* argc, char*** argv), (argc, argv)) \
  ENTRY(Init_thread, (int* argc, char*** argv, int wanted, int* level), (argc, argv, wanted, level)) \
  ENTRY(Finalize, (void), ()) \
  ENTRY(Session_init, (MPI_Info info, MPI_Errhandler handler, void* session), (info, handler, session)) \
  ENTRY(Session_finalize, (void* session), (session)) \
  ENTRY(Comm_spawn, \
        (const char* command, char* argv[], int most, MPI_Info info, int root, MPI_Comm comm, \
         MPI_Comm* children, int codes[]), \
        (command, argv, most, info, root, comm, children, codes)) \
  ENTRY(Comm_spawn_multiple, \
        (int count, char* commands[], char** argv[], const int most[], const MPI_Info infos[], int root, \
         MPI_Comm comm, MPI_Comm* children, int codes[]), \
        (count, commands, argv, most, infos, root, comm, children, codes)) \
  ENTRY(T_init_thread, (int wanted, int* level), (wanted, level))

#define TRANSOM_COMPLETION_ENTRIES(ENTRY) \
  ENTRY(Wait, (MPI_Request* r, MPI_Status* status), (r, status)) \
  ENTRY(Test, (MPI_Request* r, int* flag, MPI_Status* status), (r, flag, status)) \
  ENTRY(Waitany, (int n, MPI_Request r[], int* index, MPI_Status* status), (n, r, index, status)) \
  ENTRY(Testany, (int n, MPI_Request r[], int* index, int* flag, MPI_Status* status), \
        (n, r, index, flag, status)) \
  ENTRY(Waitall, (int n, MPI_Request r[], MPI_Status* all), (n, r, all)) \
  ENTRY(Testall, (int n, MPI_Request r[], int* flag, MPI_Status* all), (n, r, flag, all)) \
  ENTRY(Waitsome, (int n, MPI_Request r[], int* done, int which[], MPI_Status* all), (n, r, done, which, all)) \
  ENTRY(Testsome, (int n, MPI_Request r[], int* done, int which[], MPI_Status* all), (n, r, done, which, all)) \
  ENTRY(Request_get_status, (MPI_Request r, int* flag, MPI_Status* status), (r, flag, status))

/* MPICH 4.2 declares these without `const`. */
#define TRANSOM_STATUS_ENTRIES(ENTRY) \
  ENTRY(Request_get_status_any, (int n, const MPI_Request r[], int* index, int* flag, MPI_Status* status), \
        (n, r, index, flag, status)) \
  ENTRY(Request_get_status_all, (int n, const MPI_Request r[], int* flag, MPI_Status* all), (n, r, flag, all)) \
  ENTRY(Request_get_status_some, (int n, const MPI_Request r[], int* done, int which[], MPI_Status* all), \
        (n, r, done, which, all))

#define TRANSOM_LARGE_COUNT_ENTRIES(ENTRY) TRANSOM_SIZED_ENTRIES(ENTRY, _c, MPI_Count, MPI_Aint)

#define TRANSOM_TOOL_ENTRIES(ENTRY) \
  ENTRY(T_cvar_get_num, (int* count), (count)) \
  ENTRY(T_cvar_get_index, (const char* name, int* index), (name, index)) \
  ENTRY(T_cvar_get_info, \
        (int index, char* name, int* name_length, int* verbosity, MPI_Datatype* type, MPI_T_enum* values, \
         char* help, int* help_length, int* bind, int* scope), \
        (index, name, name_length, verbosity, type, values, help, help_length, bind, scope)) \
  ENTRY(T_cvar_handle_alloc, (int index, void* object, MPI_T_cvar_handle* handle, int* count), \
        (index, object, handle, count)) \
  ENTRY(T_cvar_handle_free, (MPI_T_cvar_handle* handle), (handle)) \
  ENTRY(T_cvar_read, (MPI_T_cvar_handle handle, void* value), (handle, value)) \
  ENTRY(T_cvar_write, (MPI_T_cvar_handle handle, const void* value), (handle, value)) \
  ENTRY(T_pvar_get_num, (int* count), (count)) \
  ENTRY(T_pvar_get_index, (const char* name, int kind, int* index), (name, kind, index)) \
  ENTRY(T_pvar_get_info, \
        (int index, char* name, int* name_length, int* verbosity, int* kind, MPI_Datatype* type, \
         MPI_T_enum* values, char* help, int* help_length, int* bind, int* read_only, int* continuous, \
         int* atomic), \
        (index, name, name_length, verbosity, kind, type, values, help, help_length, bind, read_only, \
         continuous, atomic)) \
  ENTRY(T_pvar_handle_alloc, (MPI_T_pvar_session s, int index, void* object, MPI_T_pvar_handle* h, int* count), \
        (s, index, object, h, count)) \
  ENTRY(T_pvar_handle_free, (MPI_T_pvar_session s, MPI_T_pvar_handle* h), (s, h)) \
  ENTRY(T_pvar_session_free, (MPI_T_pvar_session* s), (s)) \
  ENTRY(T_pvar_start, (MPI_T_pvar_session s, MPI_T_pvar_handle h), (s, h)) \
  ENTRY(T_pvar_stop, (MPI_T_pvar_session s, MPI_T_pvar_handle h), (s, h)) \
  ENTRY(T_pvar_reset, (MPI_T_pvar_session s, MPI_T_pvar_handle h), (s, h)) \
  ENTRY(T_pvar_read, (MPI_T_pvar_session s, MPI_T_pvar_handle h, void* value), (s, h, value)) \
  ENTRY(T_pvar_readreset, (MPI_T_pvar_session s, MPI_T_pvar_handle h, void* value), (s, h, value)) \
  ENTRY(T_pvar_write, (MPI_T_pvar_session s, MPI_T_pvar_handle h, const void* value), (s, h, value))

#define TRANSOM_ENTRIES(ENTRY) \
  TRANSOM_WINDOW_ENTRIES(ENTRY) TRANSOM_LIFECYCLE_ENTRIES(ENTRY) TRANSOM_STATUS_ENTRIES(ENTRY) TRANSOM_COMPLETION_ENTRIES(ENTRY) \
  TRANSOM_LARGE_COUNT_ENTRIES(ENTRY) TRANSOM_TOOL_ENTRIES(ENTRY)

/* clang-format on */

#include "host/shim/notify_entries.h"

#define TRANSOM_MEMBER(name, parameters, arguments) int(*name) parameters;

struct transom_entries {
  TRANSOM_ENTRIES(TRANSOM_MEMBER)
};

struct transom_notify_entries {
  TRANSOM_NOTIFY_ENTRIES(TRANSOM_MEMBER)
};

/* What a module offers. It leaves null what it does not take over, and the host MPI gets those calls. */
struct transom_interface {
  struct transom_entries entries;
  struct transom_notify_entries notify; /* Those that are null are refused. */
  /* For the keys of notify_entries.h. Returns an MPI code. */
  int (*fortran_notify_attribute)(int win, int keyval, MPI_Aint* value);
  /* Corrects what the host MPI's Fortran MPI_WIN_GET_ATTR has found, which never enters C. */
  void (*correct_fortran_attribute)(int win, int keyval, MPI_Aint* value);
  /* For tools. Fills in a transom::RunList, and returns 0 if the datatype is not valid or there is no window
   * yet. */
  int (*list_runs)(MPI_Datatype type, MPI_Count count, void* list);
  /* For a process that exits without MPI_Finalize. */
  void (*halt_threads)(void);
  /* Ends all ranks, and does not return. */
  void (*end_job)(int status);
  /* The error code for a function that the host MPI lacks. */
  int unsupported;
};

/* The one function that a module exports to the library. The module keeps `host`, in which a function that
 * the host MPI lacks is null, and fills in `transom`. */
typedef void transom_connect_fn(const struct transom_entries* host, struct transom_interface* transom);
