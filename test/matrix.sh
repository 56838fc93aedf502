# shellcheck shell=bash
# The programs in rma/, over places and routes. Part of ./run, which explains the notation.

# Two hosts cover nearly all that loopback does.
apart=(loopback hosts)
[[ ${far:?} != hosts || -n ${EVERY_PROVIDER:-} ]] || apart=(hosts)

for place in node "${apart[@]}"; do
  for program in accumulate_many_fences accumulate_padded_pairs create_on_self create_unaligned_base \
    dynamic_many_regions many_live_windows pscw_empty_group request_wait_after_unlock rget_strided \
    threads_fetch_op threads_put_bursts window_error_handler window_exhaustion \
    local_completion_orders misuse nested_types progress reductions request_errors requests revocation; do
    mpi "$place" 2 $program
  done
  for program in accumulate_offset_type allocate_alignment allocate_two_per_host fetch_op_unique_tickets \
    shared_window_empty_segment flood locks; do
    mpi "$place" 4 $program
  done
  mpi "$place" 2 window_churn_memory
  mpi "$place" 2 request_errors threads
  mpi "$place" 3 edges
  mpi "$place" 3 queries
  mpi "$place" 2 creation_failure
done
mpi "$far" 2 polls_move_messages
mpi node 1 edges
mpi loopback 2 edges
mpi node 2 +cma_ops get_over_2gib
mpi node 2 +cma_ops progress
mpi hosts 2 +fi_reads get_over_2gib

mpi node 2 +mapped_ops -frame_ops -cma_ops alloc_mem
mpi node 2 +frame_ops +cma_ops alloc_mem mixed
mpi node 2 +frame_ops +cma_ops alloc_mem hints
mpi node 2 TRANSOM_ALLOC_MEM=off +frame_ops +cma_ops alloc_mem
mpi "$far" 2 +fi_writes alloc_mem
# Open MPI's MPI_T_finalize would unload libfabric, which ThreadSanitizer forbids for a library that it suppresses.
resident=()
[[ ${sanitize:-} != *thread* ]] || resident=(LD_PRELOAD=libfabric.so.1)
if (($(nproc) > 1)); then
  alone=1 mpi node 2 "${resident[@]}" +cma_ops +frame_ops middle_sizes
else
  skip middle_sizes "a target that waits needs a core of its own"
fi
for flavor in create allocate dynamic shared; do
  if (($(nproc) > 1)); then
    alone=1 mpi node 2 "${resident[@]}" +helped_bytes joint_copies $flavor
  else
    skip "joint_copies $flavor" "a joint copy needs two cores"
  fi
done

# Counting takes other paths through the code.
for place in node "$far"; do
  mpi "$place" 2 --as-shipped model 9000 4
  mpi "$place" 3 --as-shipped locks
  mpi "$place" 2 --as-shipped requests
done

# The counters show that each route carried the data.
mpi node 4 +frame_ops -fi_reads fence_get_flood
mpi node 2 +mapped_ops -frame_ops rget_then_fetch_op
mpi node 2 +mapped_ops +frame_ops -fi_writes model 100 12
mpi node 3 model 200 4
for place in "${apart[@]}"; do
  seed=$([[ $place == hosts ]] && echo 5000 || echo 0)
  mpi "$place" 4 +frame_ops -fi_reads fence_get_flood
  mpi "$place" 2 +frame_ops -fi_reads rget_then_fetch_op
  mpi "$place" 2 +frame_ops +fi_writes +fi_reads -cma_ops model $((seed += 1000)) 12
  mpi "$place" 4 model $((seed += 1000)) 3

  mpi "$place" 4 TRANSOM_ROUTE=frames +frame_ops -fi_reads fence_get_flood
  mpi "$place" 2 TRANSOM_ROUTE=frames +frame_ops -fi_reads rget_then_fetch_op
  mpi "$place" 2 TRANSOM_ROUTE=frames +frame_ops -fi_reads -fi_writes model $((seed += 1000)) 8

  mpi "$place" 4 TRANSOM_ROUTE=direct TRANSOM_SHARED_MEMORY=off +fi_reads -frame_ops fence_get_flood
  mpi "$place" 2 TRANSOM_ROUTE=direct +fi_reads rget_then_fetch_op
  mpi "$place" 2 TRANSOM_ROUTE=direct +fi_reads +fi_writes model $((seed += 1000)) 8
  mpi "$place" 2 TRANSOM_ROUTE=direct +fi_reads +frame_ops local_completion_orders
  mpi "$place" 2 TRANSOM_ROUTE=direct +fi_writes misuse
  mpi "$place" 2 TRANSOM_ROUTE=direct +fi_reads requests
  mpi "$place" 3 TRANSOM_ROUTE=direct +fi_writes locks

  mpi "$place" 2 TRANSOM_ROUTE=direct TRANSOM_ATOMICS=provider +fi_reads +fi_atomics -frame_ops rget_then_fetch_op
  mpi "$place" 4 TRANSOM_ATOMICS=provider +fi_atomics -frame_ops -mapped_ops fetch_op_unique_tickets
  mpi "$place" 2 TRANSOM_ATOMICS=provider +fi_atomics model $((seed += 1000)) 4
done

# Every flavor, epoch and threshold, on each route.
mpi node 2 +mapped_ops +cma_ops +frame_ops model tour 1
mpi "$far" 2 +frame_ops +fi_writes +fi_reads model tour 2
if_thorough mpi "$far" 2 TRANSOM_ROUTE=frames -fi_writes -fi_reads model tour 3
if_thorough mpi "$far" 2 TRANSOM_ROUTE=direct +fi_writes +fi_reads model tour 4
if_thorough mpi "$far" 2 FI_STRICT_PROFILE=pedant "${strict[@]:?}" +fi_writes +fi_reads +fi_atomics model tour 5

# Windows that are too large to gather their parts.
mpi "$far" 4 -part_lookups parts
for place in node "$far"; do
  mpi "$place" 4 TRANSOM_GATHER_LIMIT=3 '~4~ part_lookups=2 ' parts
  mpi "$place" 4 TRANSOM_GATHER_LIMIT=0 +part_lookups model 7000 3
  mpi "$place" 2 TRANSOM_GATHER_LIMIT=0 creation_failure
done
for program in edges locks queries; do if_thorough mpi "$far" 3 TRANSOM_GATHER_LIMIT=0 +part_lookups $program; done
for program in misuse threads_fetch_op; do if_thorough mpi "$far" 2 TRANSOM_GATHER_LIMIT=0 +part_lookups $program; done

mpi loopback 2 TRANSOM_WARN_AFTER=7min \
  '~level=warn kind=stall rank=0 .*peer=1 .*call=MPI_Win_fence window="late \\"one\\""' settings
mpi "$far" 2 TRANSOM_ROUTE=direct +fi_reads threads_register
mpi node 2 TRANSOM_ROUTE=fast "~!TRANSOM_ROUTE cannot be 'fast'; allowed: auto, direct, frames" rget_strided
mpi node 2 TRANSOM_PROVIDER=nonesuch '~!no libfabric provider fits TRANSOM_PROVIDER=nonesuch.*on offer: .* on lo' rget_strided
# shellcheck disable=SC2016
check "ranks with different settings" job node 2 '~!rank 0 on .*MEMORY=off, but rank 1 on .*MEMORY=on' \
  sh -c 'TRANSOM_SHARED_MEMORY=${PMIX_RANK:-$PMI_RANK} exec "$0"' "${programs:?}/rget_strided"

# Large windows: MPI_Win_lock_all asks one rank, and a fence takes one rank of each node to the network.
mpi loopback 6 few_peers lock_all
mpi hosts3 7 few_peers fence
mpi "$far" 4 TRANSOM_LOCK_ALL_LIMIT=0 locks
if_thorough mpi "$far" 5 TRANSOM_GATHER_LIMIT=0 model 7100 2
if_thorough mpi node 3 TRANSOM_GATHER_LIMIT=0 TRANSOM_LOCK_ALL_LIMIT=0 locks
