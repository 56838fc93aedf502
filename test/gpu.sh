# shellcheck shell=bash
# GPU memory. Part of ./run, which explains the notation. TEST_GPU=real takes the machine's own driver
# in place of the stand-in.
# shellcheck disable=SC2154

stand_in=$build/test/cuda/.libs
if [[ ! -f $stand_in/libcuda.so.1 ]]; then
  skip "all with gpu in its name" "this build has no CUDA Toolkit"
  return
fi

# gpu PLACE RANKS [NAME=VALUE | EXPECTATION]... PROGRAM [ARGUMENT...]
gpu() {
  [[ ${TEST_GPU:-} == real ]] || local -x LD_LIBRARY_PATH=$stand_in${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  mpi "$1" "$2" TEST_MEMORY=gpu "${@:3}"
}

failures=('~2~level=error kind=gpu rank=0 .*cuStreamQuery failed: CUDA_ERROR_ECC' '~1~peer=1 .*at the target, cuStreamQuery')
[[ ${TEST_GPU:-} != real ]] || failures=()
gpu node 2 +ipc_ops "${failures[@]}" "~transom_memory_kind cannot be 'gpu'" '~2~the thread has no context' gpu
gpu "$far" 2 -ipc_ops "${failures[@]}" gpu
gpu node 2 +ipc_ops +gpu_copies model 310 8
gpu "$far" 2 -ipc_ops +gpu_copies model 400 6
gpu "$far" 4 +gpu_copies -fi_reads fence_get_flood
[[ ${TEST_GPU:-} != real ]] || {
  gpu node 4 +ipc_ops fence_get_flood
  gpu node 3 model 500 20
  gpu "$far" 3 model 600 20
  return
}

# The NIC reaches the GPUs, and no copy is staged.
cxi=(FI_STRICT_PROFILE=cxi "${strict[@]}" "${hostile[@]}")
gpu "$far" 4 "${cxi[@]}" TRANSOM_SHARED_MEMORY=off TRANSOM_ROUTE=direct '~gpu_direct=on' +fi_reads -frame_ops fence_get_flood
rest_is_thorough
gpu "$far" 2 "${cxi[@]}" TRANSOM_GPU_DIRECT=on +fi_reads +fi_writes +gpu_copies model 400 6
gpu "$far" 2 "${cxi[@]}" FI_STRICT_CALLS_CUDA=1 '~gpu_direct=off' '~2~level=warn kind=gpu .*TRANSOM_GPU_DIRECT=on' \
  -fi_reads fence_get_flood
gpu "$far" 2 "${cxi[@]}" '~2~gpu_direct=off' rget_strided
gpu "$far" 2 TRANSOM_GPU_DIRECT=on '~!no libfabric provider fits .*TRANSOM_GPU_DIRECT=on' rget_strided
gpu "$far" 4 +ipc_ops model 500 2
gpu "$far" 2 TRANSOM_PEER_TIMEOUT=2s TRANSOM_WARN_AFTER=1s '~kind=stall rank=1 .*status=gpu_busy' "$build/test/process/slow_gpu"

check "a build without CUDA refuses gpu memory" "$build/test/cuda/absent"
assembles() { "$programs/gpu" --ptx >kernels.ptx && "$cuda/bin/ptxas" -arch sm_90 kernels.ptx; }
if [[ -x $cuda/bin/ptxas ]]; then
  check "the gpu kernels assemble" assembles
else
  skip "the gpu kernels assemble" "ptxas is missing"
fi

# moved PLACE RANKS PROGRAM [NAME=VALUE]...   A program that knows nothing of GPUs, moved to one.
moved() {
  check "$1 $2 $3 moved to the gpu${4:+ with $4}" job "$1" "$2" "${@:4}" +gpu_copies --bare \
    env LD_LIBRARY_PATH="$stand_in" LD_PRELOAD="$stand_in/libon_gpu.so" "$transom_run" "$programs/$3"
}
for program in accumulate_many_fences accumulate_padded_pairs create_on_self dynamic_many_regions progress \
  pscw_empty_group reductions request_wait_after_unlock requests rget_strided rget_then_fetch_op threads_fetch_op; do
  moved "$far" 2 $program
done
for program in progress reductions rget_strided threads_fetch_op; do moved node 2 $program; done
for program in accumulate_offset_type allocate_two_per_host fetch_op_unique_tickets locks; do
  moved "$far" 4 $program
done
moved "$far" 2 progress "${cxi[@]}"
