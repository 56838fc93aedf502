# shellcheck shell=bash
# GPU memory. Part of ./run, which explains the notation. TEST_GPU=VENDOR takes the machine's own driver of cuda,
# level_zero or rocm in place of the stand-ins.
# shellcheck disable=SC2154

gpu_tests=$build/test/gpu
stand_ins=$gpu_tests/stand_in/.libs
vendors=()
for vendor in ${TEST_GPU:-cuda level_zero rocm}; do
  if [[ $gpu_cppflags == *WITH_${vendor^^}* ]]; then
    vendors+=("$vendor")
  else
    skip "all with TEST_MEMORY=$vendor in its name" "this build lacks the vendor's headers"
  fi
done
((${#vendors[@]})) || return
every_vendor=$(IFS=, && echo "${vendors[*]}")

# with_gpus VENDORS COMMAND...   Intel's own loader and validation layer come before Level Zero's stand-in.
with_gpus() {
  local -x TEST_MEMORY=$1 LD_LIBRARY_PATH=$gpu_tests/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  local -x ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1
  [[ -n ${TEST_GPU:-} ]] ||
    local -x LD_LIBRARY_PATH=$stand_ins:$LD_LIBRARY_PATH ZE_ENABLE_ALT_DRIVERS=$stand_ins/libze_stand_in.so
  "${@:2}"
}

# gpu VENDORS PLACE RANKS [NAME=VALUE | EXPECTATION]... PROGRAM [ARGUMENT...]
gpu() { with_gpus "$1" mpi "$2" "$3" "TEST_MEMORY=$1" "${@:4}"; }

# in_turn ARGUMENT...   As `gpu` for the next vendor or, with EVERY_PROVIDER, for each.
turn=0
in_turn() {
  local vendor
  for vendor in $([[ -n ${EVERY_PROVIDER:-} ]] && echo "${vendors[@]}" || echo "${vendors[turn % ${#vendors[@]}]}"); do
    "${as:-gpu}" "$vendor" "$@"
  done
  turn=$((turn + 1))
}

declare -A copy_failure=([cuda]='cuStreamQuery failed: CUDA_ERROR_ECC' [level_zero]='zeEventQueryStatus failed: .*lost'
  [rocm]='hsa_amd_memory_async_copy failed')

# features VENDOR PLACE [EXPECTATION]...
features() {
  local failures=("~2~level=error kind=gpu rank=0 .*${copy_failure[$1]}" "~1~peer=1 .*at the target, ${copy_failure[$1]}")
  [[ -z ${TEST_GPU:-} ]] || failures=()
  gpu "$1" "$2" 2 "${@:3}" "${failures[@]}" "~transom_memory_kind cannot be 'gpu'" "~transom_gpu cannot be 'first'" \
    "~$1:device memory was asked for, but the (thread has no context|program has started no)" \
    '~transom_gpu must name a GPU that this thread can use: [0-9]' "$gpu_tests/features"
}

if [[ -n ${TEST_GPU:-} ]]; then
  features "$TEST_GPU" node +ipc_ops
  features "$TEST_GPU" "$far" -ipc_ops
  gpu "$TEST_GPU" node 2 +ipc_ops +gpu_copies model 310 8
  gpu "$TEST_GPU" "$far" 2 -ipc_ops +gpu_copies model 400 6
  gpu "$TEST_GPU" node 3 model 500 20
  gpu "$TEST_GPU" "$far" 3 model 600 20
  for place in node "$far"; do
    gpu "$TEST_GPU" "$place" 4 +gpu_copies fence_get_flood
    gpu "$TEST_GPU" "$place" 2 +gpu_copies "$gpu_tests/visibility"
  done
  alone=1 gpu "$TEST_GPU" "$far" 12 TRANSOM_SHARED_MEMORY=off +gpu_copies "$gpu_tests/flood"
  return
fi

# The NIC reaches the GPUs, and no long copy is staged.
cxi=(FI_STRICT_PROFILE=cxi "${strict[@]}" "${hostile[@]}")
as=features in_turn node +ipc_ops
gpu "$every_vendor" node 2 +ipc_ops +gpu_copies model 310 8
gpu "$every_vendor" "$far" 2 -ipc_ops +gpu_copies model 400 6
in_turn "$far" 4 +gpu_copies -fi_reads fence_get_flood
in_turn "$far" 4 "${cxi[@]}" TRANSOM_SHARED_MEMORY=off TRANSOM_ROUTE=direct '~gpu_direct=on' +fi_reads -frame_ops fence_get_flood

rest_is_thorough
for vendor in "${vendors[@]}"; do
  [[ $vendor == "${vendors[0]}" || -n ${EVERY_PROVIDER:-} ]] || features "$vendor" node +ipc_ops
  features "$vendor" "$far" -ipc_ops
  gpu "$vendor" "$far" 2 "${cxi[@]}" +fi_reads +fi_writes +confirming_reads +gpu_flushes "$gpu_tests/visibility"
  gpu "$vendor" "$far" 12 FI_STRICT_PROFILE=cxi "${strict[@]}" TRANSOM_SHARED_MEMORY=off TRANSOM_KEYS=provider \
    +fi_reads +frame_ops "$gpu_tests/flood"
  gpu "$vendor" "$far" 2 TRANSOM_GPU_TIMEOUT=500ms TRANSOM_WARN_AFTER=300ms \
    "~kind=stall rank=0 .*status=gpu_busy vendor=$vendor .*a copy" "~kind=gpu rank=0 .*status=gpu_timeout .*a copy" \
    '~peer=1 .*at the target, gave up' '~kind=stall rank=1 .*driver to allocate' '~kind=gpu rank=1 .*gave up .*to allocate' \
    "$gpu_tests/waits" stuck
  [[ ! -x $gpu_tests/refusal ]] || with_gpus "$vendor" check "a build without $vendor refuses its gpu memory" "$gpu_tests/refusal"
done
for place in node "$far"; do gpu "$every_vendor" "$place" 2 +gpu_copies "$gpu_tests/features"; done
gpu "$every_vendor" "$far" 2 "${cxi[@]}" TRANSOM_GPU_DIRECT=on +fi_reads +fi_writes +gpu_copies model 400 6
gpu "$every_vendor" "$far" 4 +ipc_ops model 500 2
in_turn "$far" 2 TRANSOM_PEER_TIMEOUT=2s TRANSOM_WARN_AFTER=1s '~kind=stall rank=1 .*status=gpu_busy' "$gpu_tests/waits" slow
in_turn "$far" 2 FI_STRICT_PROFILE=verbs "${strict[@]}" +fi_writes +gpu_flushes "$gpu_tests/visibility"
in_turn "$far" 2 "${cxi[@]}" '~2~gpu_direct=off' rget_strided
in_turn "$far" 2 TRANSOM_GPU_DIRECT=on '~!no libfabric provider fits .*TRANSOM_GPU_DIRECT=on' rget_strided

# A provider may refuse to do without CUDA just because there is none. Open MPI 5 loads any libcuda that it finds.
mkdir without_cuda
ln -s "$stand_ins"/lib{stand_in,ze,hsa}*.so* without_cuda
for vendor in "${vendors[@]}"; do
  drivers=$scratch/without_cuda refusal=('~gpu_direct=on' +fi_reads)
  [[ $vendor != cuda ]] ||
    drivers=$stand_ins refusal=('~gpu_direct=off' '~2~level=warn kind=gpu .*TRANSOM_GPU_DIRECT=on' -fi_reads)
  stand_ins=$drivers gpu "$vendor" "$far" 2 "${cxi[@]}" FI_STRICT_CALLS_CUDA=1 "${refusal[@]}" "$gpu_tests/visibility"
done

# Where libfabric has no FI_MR_DMABUF, frames take over.
needs_dmabuf() {
  job "$far" 2 "${cxi[@]}" FI_STRICT_NEEDS_DMABUF=1 "$gpu_tests/visibility" || return
  if grep -qE 'kind=endpoint .* libfabric=1\.1?[0-9]\b' job; then
    (($(counted direct_bytes) < 1024)) && grep -q 'kind=key .*frames will carry' job
  else
    (($(counted fi_reads) > 0)) && ! grep -q 'kind=key' job
  fi
}
dmabuf() { with_gpus "$1" check "TEST_MEMORY=$1 with a provider that needs a dmabuf" needs_dmabuf; }
as=dmabuf in_turn

[[ $every_vendor != *level_zero* ]] || gpu level_zero "$far" 2 "${cxi[@]}" +gpu_flushes "$gpu_tests/visibility" 1

assembles() { "$gpu_tests/features" --ptx >kernels.ptx && "$cuda/bin/ptxas" -arch sm_90 kernels.ptx; }
if [[ ${vendors[0]} == cuda ]]; then
  gpu cuda "$far" 2 "${cxi[@]}" +fi_reads +fi_writes -gpu_flushes "$gpu_tests/visibility" 1
  if [[ -x $cuda/bin/ptxas ]]; then
    with_gpus cuda check "the gpu kernels assemble" assembles
  else
    skip "the gpu kernels assemble" "ptxas is missing"
  fi
fi

# moved VENDOR PLACE RANKS PROGRAM [NAME=VALUE]...   A program that knows nothing of GPUs, moved to one.
moved() {
  with_gpus "$1" check "$2 $3 $4 moved to the gpu of $1${5:+ with $5}" job "$2" "$3" "${@:5}" +gpu_copies --bare \
    env LD_PRELOAD="$gpu_tests/.libs/libon_gpu.so" "$transom_run" "$programs/$4"
}
for program in accumulate_many_fences accumulate_padded_pairs create_on_self dynamic_many_regions progress \
  pscw_empty_group reductions request_wait_after_unlock requests rget_strided rget_then_fetch_op threads_fetch_op; do
  as=moved in_turn "$far" 2 $program
done
for program in progress reductions rget_strided threads_fetch_op; do as=moved in_turn node 2 $program; done
for program in accumulate_offset_type allocate_two_per_host fetch_op_unique_tickets locks; do
  as=moved in_turn "$far" 4 $program
done
as=moved in_turn "$far" 2 progress "${cxi[@]}"
