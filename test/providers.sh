# shellcheck shell=bash
# Providers, keys and the choice of a device. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

seeds_for_all_routes=1

# on SETTING...   The model over all routes, and with EVERY_PROVIDER all other programs too.
on() {
  local program direct=(+fi_reads +fi_writes)
  # On verbs, atomics cost the order that a flush of writes relies on, so it is one or the other.
  case $* in
    *verbs*ATOMICS=provider*) direct=(+fi_reads -fi_writes +fi_atomics) ;;
    *verbs*) direct+=(-fi_atomics) ;;
    *ATOMICS=provider*) direct+=(+fi_atomics) ;;
  esac
  mpi "$far" 2 "$@" +frame_ops "${direct[@]}" model $seeds_for_all_routes 3
  [[ -n ${EVERY_PROVIDER:-} ]] || return 0
  rma_programs "$@"
  mpi "$far" 2 "$@" bad_keys
  [[ ${direct[*]} == *-fi_writes* ]] || mpi "$far" 2 "$@" TRANSOM_ROUTE=direct "${direct[@]}" model $seeds_for_all_routes 3
  # Provider atomics cannot do without a key, and the cxi profile has too few for these.
  [[ $* == *cxi*ATOMICS=provider* ]] || for program in many_live_windows window_churn_memory window_exhaustion; do
    mpi "$far" 2 "$@" $program
  done
}

refused=('~8~kind=key rank=0 .*peer=1 ' '~7~kind=key rank=0 .*key_owner=1 .*key_for=window .*peer=1 '
  '~1~key_closed_s_ago=.*it has been closed')
mpi "$far" 2 "${refused[@]}" bad_keys
on TRANSOM_KEYS=user
on TRANSOM_KEYS=provider
on FI_STRICT_PROFILE=cxi "${strict[@]}" "${hostile[@]}" TRANSOM_KEYS=user
rest_is_thorough

on 'TRANSOM_PROVIDER=tcp;ofi_rxm'
on 'TRANSOM_PROVIDER=tcp;ofi_rxm' TRANSOM_ATOMICS=provider
on TRANSOM_PROVIDER=sockets
on TRANSOM_PROVIDER=sockets TRANSOM_KEYS=provider TRANSOM_ATOMICS=provider
for profile in cxi efa verbs pedant; do
  way="$profile.* endpoint=0"
  [[ $profile != pedant ]] || way='strict .*endpoint=1'
  on FI_STRICT_PROFILE=$profile "${strict[@]}" "${hostile[@]}"
  # One element at a time, cxi is slow at this, and it gets atomics unasked.
  [[ $profile == cxi && -z ${EVERY_PROVIDER:-} ]] || on FI_STRICT_PROFILE=$profile "${strict[@]}" TRANSOM_ATOMICS=provider
  mpi "$far" 2 FI_STRICT_PROFILE=$profile "${strict[@]}" "${hostile[@]}" +fi_writes revocation
  mpi "$far" 2 FI_STRICT_PROFILE=$profile "${strict[@]}" FI_STRICT_FAULTS=register +frame_ops model $seeds_for_all_routes 3
  mpi "$far" 2 FI_STRICT_PROFILE=$profile "${strict[@]}" FI_STRICT_FAULTS=error \
    "~1~kind=transport rank=0 .*peer=1 .*provider=$way .*vendor_err=42 vendor_text=\"an injected" \
    '~1~kind=transport rank=0 .*key=0x' error_completion
done
# The get travels with the request for its lock, and the atomic follows by the NIC.
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" +frame_ops +fi_atomics rget_then_fetch_op
mpi "$far" 2 FI_STRICT_PROFILE=verbs "${strict[@]}" TRANSOM_ATOMICS=provider TRANSOM_ROUTE=direct \
  '~!cannot tell when a write has arrived' rget_strided
mpi "$far" 2 FI_STRICT_PROFILE=verbs "${strict[@]}" '~kind=endpoint .*flush=read' TRANSOM_ROUTE=direct +fi_writes progress
mpi "$far" 4 FI_STRICT_PROFILE=cxi "${strict[@]}" "${hostile[@]}" +fi_atomics -frame_ops fetch_op_unique_tickets
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" '~frames will carry all data' +frame_ops many_live_windows
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" FI_STRICT_KEYS=0 TRANSOM_ROUTE=direct '~!fi_mr_reg failed: No space' rget_strided
mpi "$far" 2 FI_STRICT_PROFILE=efa "${strict[@]}" TRANSOM_KEYS=user '~!no libfabric provider fits .*TRANSOM_KEYS=user' rget_strided
mpi "$far" 2 'TRANSOM_PROVIDER=tcp;ofi_rxm' TRANSOM_KEYS=provider '~!does not choose keys' rget_strided

for keys in user provider; do
  mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" TRANSOM_KEYS=$keys "${refused[@]}" bad_keys
done
life=()
for event in created:1 published:1 received:0 first_used:0 closed:1; do
  life+=("~kind=key rank=${event#*:} .*event=${event%:*} key=0x.* key_owner=1 key_generation=1 ")
done
mpi "$far" 2 TRANSOM_LOG=debug TRANSOM_ROUTE=direct "${life[@]}" rget_strided

check "ranks with different key kinds" as_rank_1 TRANSOM_KEYS=user FI_STRICT_PROFILE=cxi "${strict[@]}" \
  '~!rank 0 on .* 8-byte provider keys .*, but rank 1 on .* 4-byte user keys'
check "ranks with different addressing" as_rank_1 FI_STRICT_PROFILE=pedant FI_STRICT_PROFILE=psm3 FI_STRICT_NAME=strict "${strict[@]}" \
  '~!rank 0 on .* offsets.*, but rank 1 on .* virtual addresses'
check "ranks with different providers" as_rank_1 TRANSOM_PROVIDER=sockets '~!rank 0 on .*, but rank 1 on .* provider sockets'

# Both hosts get an interface that leads nowhere, with the same address and one lower than the real one.
bridged() {
  local add='ip link add guest0 type veth peer guest1 && ip address add 10.1.0.1/16 dev guest0 &&
    ip link set guest0 up && ip link set guest1 up'
  job hosts 2 OMPI_MCA_btl_tcp_if_include=eth0 UCX_NET_DEVICES=eth0 '~2~kind=endpoint .*device=eth0' \
    sh -c "$add && sleep 1 && exec \"\$0\"" "$programs/rget_strided"
}
if [[ $launcher == intel ]]; then
  skip "a container bridge is passed over" "Intel MPI hangs with that interface, also without Transom"
elif have_test_hosts; then
  check "a container bridge is passed over" bridged
else
  skip "a container bridge is passed over" "several hosts need root, network namespaces and iproute2"
fi

if taskset -c 0 true 2>/dev/null && taskset -c 1 true 2>/dev/null; then
  check "the progress thread takes a spare hardware thread" job loopback 2 '~2~kind=placement .*progress_cpus=1$' \
    env 'HWLOC_SYNTHETIC=core:1 pu:2' taskset -c 0 "$programs/rget_strided"
else
  skip "the progress thread takes a spare hardware thread" "it needs processors 0 and 1"
fi
