// The library's entry points. Fortran's bindings call PMPI_X, so each function is caught under both names.

#include "races/calls/collectives.h"
#include "races/calls/one_sided.h"
#include "races/calls/requests.h"
#include "races/calls/two_sided.h"

namespace transom::races {

#define SYMBOL(symbol, enter, ...)                                         \
  extern "C" [[gnu::visibility("default")]] int symbol(TRANSOM_WORDS) {    \
    static constinit Entry entry{#symbol, __VA_ARGS__};                    \
    return enter(entry, {TRANSOM_THE_WORDS}, __builtin_return_address(0)); \
  }
#define LIFECYCLE(name, enter) SYMBOL(MPI_##name, enter, nullptr) SYMBOL(PMPI_##name, enter, nullptr)
#define ENTRY(name, ...) \
  SYMBOL(MPI_##name, intercept, __VA_ARGS__) SYMBOL(PMPI_##name, intercept, __VA_ARGS__)
#define EXTENSION(name, ...) \
  SYMBOL(MPIX_##name, intercept, __VA_ARGS__) SYMBOL(PMPIX_##name, intercept, __VA_ARGS__)
/// With its large-count form.
#define SIZED(name, ...) ENTRY(name, __VA_ARGS__) ENTRY(name##_c, __VA_ARGS__)

#define COLLECTIVE(name, iname, flow, comm)      \
  SIZED(name, on_collective<Flow::flow, comm>)   \
  SIZED(iname, on_icollective<Flow::flow, comm>) \
  SIZED(name##_init, on_persistent_collective)   \
  EXTENSION(name##_init, on_persistent_collective)
#define OPERATION(name, rname, verb)                                \
  SIZED(name, on_operation<Verb::verb>)                             \
  SIZED(rname, on_operation<Verb::verb, true>)                      \
  EXTENSION(name##_notify, on_operation<Verb::verb, false, true>)   \
  EXTENSION(name##_notify_c, on_operation<Verb::verb, false, true>) \
  EXTENSION(rname##_notify, on_operation<Verb::verb, true, true>)   \
  EXTENSION(rname##_notify_c, on_operation<Verb::verb, true, true>)

/// Tells Transom that the checker is loaded.
extern "C" [[gnu::visibility("default")]] void transom_races() {}

// clang-format off

LIFECYCLE(Init, intercept_init)
LIFECYCLE(Init_thread, intercept_init)
LIFECYCLE(Session_init, intercept_session_init)
LIFECYCLE(Finalize, intercept_finalize)
ENTRY(Abort, on_abort)

SIZED(Win_create, on_win_create)
SIZED(Win_allocate, on_win_allocate)
SIZED(Win_allocate_shared, on_win_allocate_shared)
SIZED(Win_shared_query, on_shared_query)
ENTRY(Win_create_dynamic, on_win_create_dynamic)
ENTRY(Win_free, on_win_free)
ENTRY(Win_attach, on_attach)
ENTRY(Win_detach, on_detach)
ENTRY(Alloc_mem, on_other)
ENTRY(Free_mem, on_other)

OPERATION(Put, Rput, put)
OPERATION(Get, Rget, get)
OPERATION(Accumulate, Raccumulate, accumulate)
OPERATION(Get_accumulate, Rget_accumulate, get_accumulate)
ENTRY(Fetch_and_op, on_operation<Verb::fetch_and_op>)
ENTRY(Compare_and_swap, on_operation<Verb::compare_and_swap>)

ENTRY(Win_fence, on_fence)
ENTRY(Win_post, on_win_post)
ENTRY(Win_start, on_win_start)
ENTRY(Win_complete, on_win_complete)
ENTRY(Win_wait, on_win_wait)
ENTRY(Win_test, on_win_test)
ENTRY(Win_lock, on_lock)
ENTRY(Win_lock_all, on_lock_all)
ENTRY(Win_unlock, on_unlock)
ENTRY(Win_unlock_all, on_unlock_all)
ENTRY(Win_flush, on_flush)
ENTRY(Win_flush_all, on_flush_all)
ENTRY(Win_flush_local, on_flush_local)
ENTRY(Win_flush_local_all, on_flush_local_all)
ENTRY(Win_sync, on_other)

EXTENSION(Win_set_num_notify, on_set_counters)
EXTENSION(Win_create_notify, on_set_counters)
EXTENSION(Win_free_notify, on_set_counters)
EXTENSION(Win_get_num_notify, on_other)
EXTENSION(Win_get_notify_value, on_read_counter)
EXTENSION(Win_reset_notify_value, on_read_counter)
EXTENSION(Win_get_notify, on_read_counter)
EXTENSION(Win_notify_threshold, on_threshold)
EXTENSION(Win_get_notify_request, on_threshold)
EXTENSION(Transom_fortran_call, on_fortran_notification)

SIZED(Send, on_send)
SIZED(Bsend, on_send)
SIZED(Rsend, on_send)
SIZED(Ssend, on_ssend)
SIZED(Isend, on_isend)
SIZED(Ibsend, on_isend)
SIZED(Irsend, on_isend)
SIZED(Issend, on_issend)
SIZED(Send_init, on_send_init)
SIZED(Bsend_init, on_send_init)
SIZED(Rsend_init, on_send_init)
SIZED(Ssend_init, on_ssend_init)
SIZED(Recv, on_recv)
SIZED(Irecv, on_irecv)
SIZED(Recv_init, on_recv_init)
SIZED(Sendrecv, on_sendrecv)
SIZED(Sendrecv_replace, on_sendrecv_replace)
SIZED(Isendrecv, on_isendrecv)
SIZED(Isendrecv_replace, on_isendrecv_replace)
SIZED(Mrecv, on_mrecv)
SIZED(Imrecv, on_mrecv)
ENTRY(Probe, on_probe)
ENTRY(Iprobe, on_iprobe)
ENTRY(Mprobe, on_mprobe)
ENTRY(Improbe, on_improbe)
ENTRY(Psend_init, on_partitioned)
ENTRY(Precv_init, on_partitioned)

ENTRY(Wait, on_wait)
ENTRY(Test, on_test)
ENTRY(Waitany, on_wait_any)
ENTRY(Testany, on_test_any)
ENTRY(Waitall, on_wait_all)
ENTRY(Testall, on_test_all)
ENTRY(Waitsome, on_some)
ENTRY(Testsome, on_some)
ENTRY(Request_get_status, on_get_status)
ENTRY(Request_get_status_any, on_test_any)
ENTRY(Request_get_status_all, on_test_all)
ENTRY(Request_get_status_some, on_some)
ENTRY(Start, on_start)
ENTRY(Startall, on_start_all)
ENTRY(Request_free, on_request_free)

ENTRY(Barrier, on_collective<Flow::all, 0>)
ENTRY(Ibarrier, on_icollective<Flow::all, 0>)
ENTRY(Barrier_init, on_persistent_collective)
EXTENSION(Barrier_init, on_persistent_collective)
COLLECTIVE(Bcast, Ibcast, from_root, 4)
COLLECTIVE(Scatter, Iscatter, from_root, 7)
COLLECTIVE(Scatterv, Iscatterv, from_root, 8)
COLLECTIVE(Reduce, Ireduce, to_root, 6)
COLLECTIVE(Gather, Igather, to_root, 7)
COLLECTIVE(Gatherv, Igatherv, to_root, 8)
COLLECTIVE(Scan, Iscan, prefix, 5)
COLLECTIVE(Exscan, Iexscan, prefix, 5)
COLLECTIVE(Allreduce, Iallreduce, all, 5)
COLLECTIVE(Allgather, Iallgather, all, 6)
COLLECTIVE(Allgatherv, Iallgatherv, all, 7)
COLLECTIVE(Alltoall, Ialltoall, all, 6)
COLLECTIVE(Alltoallv, Ialltoallv, all, 8)
COLLECTIVE(Alltoallw, Ialltoallw, all, 8)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, all, 5)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, all, 5)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, all, 6)
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, all, 7)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, all, 6)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, all, 8)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, all, 8)
ENTRY(File_open, on_collective<Flow::all, 0>)
ENTRY(Comm_spawn, on_collective<Flow::all, 5>)
ENTRY(Comm_spawn_multiple, on_collective<Flow::all, 6>)
ENTRY(Comm_accept, on_collective<Flow::all, 3>)
ENTRY(Comm_connect, on_collective<Flow::all, 3>)

ENTRY(Comm_dup, on_constructor<0, -1>)
ENTRY(Comm_dup_with_info, on_constructor<0, -1>)
ENTRY(Comm_idup, on_idup)
ENTRY(Comm_idup_with_info, on_idup)
ENTRY(Comm_create, on_constructor<0, 2>)
ENTRY(Comm_split, on_constructor<0, 3>)
ENTRY(Comm_split_type, on_constructor<0, 4>)
ENTRY(Cart_create, on_constructor<0, 5>)
ENTRY(Cart_sub, on_constructor<0, 2>)
ENTRY(Graph_create, on_constructor<0, 5>)
ENTRY(Dist_graph_create, on_constructor<0, 8>)
ENTRY(Dist_graph_create_adjacent, on_constructor<0, 9>)
ENTRY(Intercomm_merge, on_constructor<0, 2>)
ENTRY(Intercomm_create, on_constructor<0, 5>)
ENTRY(Intercomm_create_from_groups, on_constructor<-1, 7>)
ENTRY(Comm_create_group, on_constructor<-1, 3>)
ENTRY(Comm_create_from_group, on_constructor<-1, 4>)

// clang-format on

}  // namespace transom::races
