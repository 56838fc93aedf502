/* Notified RMA: an operation moves its data, and then adds one to a counter at the target.
 *
 * These are the calls of a draft for MPI 5.1, whose names may yet change. Link with `pkg-config --libs
 * transom`. */
#ifndef TRANSOM_NOTIFY_H
#define TRANSOM_NOTIFY_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Keys for MPI_Win_get_attr. */
#define MPIX_WIN_NOTIFICATION_NUM_SB 0x7f747201   /* int*: the most counters that are advised. */
#define MPIX_WIN_NOTIFICATION_NUM_UB 0x7f747202   /* int*: the most that are allowed. */
#define MPIX_WIN_NOTIFICATION_VALUE_UB 0x7f747203 /* MPI_Count*: the highest value of one. */

/* The error class of an index that the target does not have. It is known only while MPI runs. */
#define MPIX_ERR_RMA_NOTIFICATION MPIX_Transom_notification_class()
int MPIX_Transom_notification_class(void);

/* Collective. Gives the calling rank that many counters, all zero. */
int MPIX_Win_set_num_notify(MPI_Win win, MPI_Info info, int num_notifications);
int MPIX_Win_get_num_notify(MPI_Win win, int target_rank, int* num_notifications);

/* These three are about the caller's own counters, and need no epoch. */
int MPIX_Win_get_notify_value(MPI_Win win, int notification_idx, MPI_Count* value);
/* Takes the value out and leaves zero, in one step. */
int MPIX_Win_reset_notify_value(MPI_Win win, int notification_idx, MPI_Count* value);
/* The request completes once the counter is at least `threshold`. */
int MPIX_Win_notify_threshold(MPI_Win win, int notification_idx, MPI_Count threshold, MPI_Request* request);

int MPIX_Put_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                    MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                    int notification_idx, MPI_Win win);
int MPIX_Get_notify(void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                    MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                    int notification_idx, MPI_Win win);
int MPIX_Accumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                           int target_rank, MPI_Aint target_disp, int target_count,
                           MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win);
int MPIX_Get_accumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                               void* result_addr, int result_count, MPI_Datatype result_datatype,
                               int target_rank, MPI_Aint target_disp, int target_count,
                               MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win);
int MPIX_Rput_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                     MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                     int notification_idx, MPI_Win win, MPI_Request* request);
int MPIX_Rget_notify(void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                     MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
                     int notification_idx, MPI_Win win, MPI_Request* request);
int MPIX_Raccumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                            int target_rank, MPI_Aint target_disp, int target_count,
                            MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win,
                            MPI_Request* request);
int MPIX_Rget_accumulate_notify(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                                void* result_addr, int result_count, MPI_Datatype result_datatype,
                                int target_rank, MPI_Aint target_disp, int target_count,
                                MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win,
                                MPI_Request* request);
int MPIX_Put_notify_c(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                      int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                      MPI_Datatype target_datatype, int notification_idx, MPI_Win win);
int MPIX_Get_notify_c(void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                      int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                      MPI_Datatype target_datatype, int notification_idx, MPI_Win win);
int MPIX_Accumulate_notify_c(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                             MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win);
int MPIX_Get_accumulate_notify_c(const void* origin_addr, MPI_Count origin_count,
                                 MPI_Datatype origin_datatype, void* result_addr, MPI_Count result_count,
                                 MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                                 MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                                 int notification_idx, MPI_Win win);
int MPIX_Rput_notify_c(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                       int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                       MPI_Datatype target_datatype, int notification_idx, MPI_Win win, MPI_Request* request);
int MPIX_Rget_notify_c(void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                       int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                       MPI_Datatype target_datatype, int notification_idx, MPI_Win win, MPI_Request* request);
int MPIX_Raccumulate_notify_c(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                              int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                              MPI_Datatype target_datatype, MPI_Op op, int notification_idx, MPI_Win win,
                              MPI_Request* request);
int MPIX_Rget_accumulate_notify_c(const void* origin_addr, MPI_Count origin_count,
                                  MPI_Datatype origin_datatype, void* result_addr, MPI_Count result_count,
                                  MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                                  MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                                  int notification_idx, MPI_Win win, MPI_Request* request);

#ifdef __cplusplus
}
#endif

#endif
