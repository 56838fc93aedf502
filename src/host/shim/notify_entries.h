/* The entry points of notified RMA, whose names start with MPIX_. The rows are as in entries.h. */
#pragma once

/* clang-format off */

#define TRANSOM_NOTIFIED(ENTRY, name, rname, C, parameters, ...) \
  ENTRY(name##_notify##C, (TRANSOM_BARE parameters, int index, MPI_Win win), (__VA_ARGS__, index, win)) \
  ENTRY(rname##_notify##C, (TRANSOM_BARE parameters, int index, MPI_Win win, MPI_Request* r), (__VA_ARGS__, index, win, r))
#define TRANSOM_BARE(...) __VA_ARGS__

#define TRANSOM_NOTIFIED_ENTRIES(ENTRY, C, Count) \
  TRANSOM_NOTIFIED(ENTRY, Put, Rput, C, (const void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count)), \
                   a, a_count, a_type, rank, disp, count, type) \
  TRANSOM_NOTIFIED(ENTRY, Get, Rget, C, (void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count)), \
                   a, a_count, a_type, rank, disp, count, type) \
  TRANSOM_NOTIFIED(ENTRY, Accumulate, Raccumulate, C, \
                   (const void* TRANSOM_BUFFER(a, Count), TRANSOM_TARGET(Count), MPI_Op op), \
                   a, a_count, a_type, rank, disp, count, type, op) \
  TRANSOM_NOTIFIED(ENTRY, Get_accumulate, Rget_accumulate, C, \
                   (const void* TRANSOM_BUFFER(a, Count), void* TRANSOM_BUFFER(b, Count), TRANSOM_TARGET(Count), MPI_Op op), \
                   a, a_count, a_type, b, b_count, b_type, rank, disp, count, type, op)

#define TRANSOM_NOTIFY_ENTRIES(ENTRY) \
  TRANSOM_NOTIFIED_ENTRIES(ENTRY, , int) \
  TRANSOM_NOTIFIED_ENTRIES(ENTRY, _c, MPI_Count) \
  ENTRY(Win_set_num_notify, (MPI_Win win, MPI_Info info, int count), (win, info, count)) \
  ENTRY(Win_get_num_notify, (MPI_Win win, int rank, int* count), (win, rank, count)) \
  ENTRY(Win_get_notify_value, (MPI_Win win, int index, MPI_Count* value), (win, index, value)) \
  ENTRY(Win_reset_notify_value, (MPI_Win win, int index, MPI_Count* value), (win, index, value)) \
  ENTRY(Win_notify_threshold, (MPI_Win win, int index, MPI_Count value, MPI_Request* r), (win, index, value, r)) \
  ENTRY(Transom_notification_class, (void), ()) \
  ENTRY(Transom_fortran_call, (struct transom_fortran_call* call), (call)) \
  /* Intel MPI's other names. */ \
  ENTRY(Win_create_notify, (MPI_Win win, int count), (win, count)) \
  ENTRY(Win_free_notify, (MPI_Win win), (win)) \
  ENTRY(Win_get_notify, (MPI_Win win, int index, MPI_Count* value), (win, index, value)) \
  ENTRY(Win_set_notify, (MPI_Win win, int index, MPI_Count value), (win, index, value)) \
  ENTRY(Win_get_notify_request, (MPI_Win win, int index, MPI_Count value, MPI_Request* r), (win, index, value, r))

/* clang-format on */

struct transom_fortran_call;

/* The keys of the attributes, as in transom_notify.h. No host MPI has such a key, so none must see it. */
enum { TRANSOM_NUM_SB_KEY = 0x7f747201, TRANSOM_NUM_UB_KEY, TRANSOM_VALUE_UB_KEY };
