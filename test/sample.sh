# shellcheck shell=bash
# The jobs that CI runs under a sanitizer, which turns the assertions on: every kind of epoch and route, threads,
# and the paths of failure. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

for place in node "$far"; do
  mpi "$place" 2 +frame_ops model 100 2
  mpi "$place" 2 threads_fetch_op
  mpi "$place" 2 threads_put_bursts
  mpi "$place" 2 request_errors threads
  mpi "$place" 2 misuse
done
mpi node 2 +mapped_ops +frame_ops alloc_mem mixed
mpi "$far" 3 TRANSOM_GATHER_LIMIT=0 TRANSOM_LOCK_ALL_LIMIT=0 +part_lookups edges
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" "${hostile[@]}" +fi_reads +fi_writes model 1 3
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" +frame_ops +fi_atomics rget_then_fetch_op
mpi "$far" 2 FI_STRICT_PROFILE=verbs "${strict[@]}" FI_STRICT_FAULTS=reorder +fi_writes "$build/test/nic/route_changes" 1 20
mpi node 3 TRANSOM_SYNC_TIMEOUT=1500ms '~2~level=error' "$build/test/process/lock_timeout"
mpi "$far" 2 TRANSOM_WARN_AFTER=200ms TRANSOM_STATS=on TRANSOM_TRACE=trace '~kind=summary' "$build/test/hangs/looked_at" sleep
survivors=3 mpi "$far" 4 TRANSOM_PEER_TIMEOUT=2s '~kind=timeout rank=0 .*peer=1 ' faults stopped_flush
