# shellcheck shell=bash
# What the providers of real NICs demand, mostly as the strict provider imitates it. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

nic=$build/test/nic
unnamed=("FI_PROVIDER_PATH=$build/test/strict/.libs")

# Intel MPI does not start with the strict provider, but it brings a real psm3, which runs over Ethernet.
if [[ $launcher == intel ]]; then
  psm3=(FI_PROVIDER=psm3 PSM3_HAL=sockets "PSM3_DEVICES=self,nic" '~kind=endpoint .*provider=psm3 .*sleep=never')
  mpi hosts 2 "${psm3[@]}" -fi_reads -fi_writes -fi_atomics model 1 3
  mpi hosts 2 "${psm3[@]}" TRANSOM_ROUTE=direct +fi_reads +fi_writes model 1 3
  mpi hosts 2 "${psm3[@]}" TRANSOM_ATOMICS=provider +fi_atomics model 1 3
  for route in auto direct; do rma_programs "${psm3[@]}" TRANSOM_PROVIDER=psm3 TRANSOM_ROUTE=$route; done
  return
fi

moved=('~2~kind=endpoint .*provider=(net|tcp) ' '~1~level=warn' +providers_passed_over)
check "all ranks leave a provider that one cannot open" as_rank_1 FI_STRICT_FAULTS=domain FI_STRICT_PROFILE=cxi \
  "${unnamed[@]}" "${moved[@]}" '~kind=setup rank=1 .*cxi does not open for rank 1 .*default_lnis_per_rgid.*next provider'
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" FI_STRICT_FAULTS=distance "$nic/round_trips"

# steps_within MOST PROFILE FLAVOR   With MOST empty, only that the provider is reached with no allocation.
steps_within() {
  job "$far" 2 FI_STRICT_PROFILE="$2" "${strict[@]}" '~2~in_transom=[0-9]+ allocations=0$' "$nic/direct_cost" "$3" &&
    figure in_transom '>= 50' && { [[ -z $1 ]] || figure in_transom "<= $1"; }
}
# direct_cost PROFILE FLAVOR
direct_cost() {
  if [[ $(uname -m) != x86_64 || -n $sanitize ]]; then
    skip "direct_cost $*" "it steps through x86-64 code, which a sanitizer changes"
  elif [[ $(grep -oE -- '-O\w*' <<<"$cxxflags" | tail -n 1) == -O3 && -z $assertions ]]; then
    check "direct_cost $*: at most 250 instructions" steps_within 250 "$@"
  else
    check "direct_cost $*: no allocation" steps_within '' "$@"
    skip "direct_cost $*: at most 250 instructions" "the build has assertions, or not the default -O3"
  fi
}
direct_cost cxi allocate
rest_is_thorough

for profile in efa verbs; do mpi "$far" 2 FI_STRICT_PROFILE=$profile "${strict[@]}" FI_STRICT_FAULTS=distance "$nic/round_trips"; done
for profile in cxi efa verbs; do
  reordering=("FI_STRICT_PROFILE=$profile" "${strict[@]}" FI_STRICT_FAULTS=reorder)
  mpi "$far" 2 "${reordering[@]}" +fi_writes +fi_reads +frame_ops "$nic/route_changes" 1 60
  if_exhaustive mpi "$far" 3 "${reordering[@]}" +fi_writes +fi_reads +frame_ops model 50 6
done
mpi "$far" 4 FI_STRICT_PROFILE=cxi "${strict[@]}" FI_STRICT_FAULTS=reorder +fi_atomics locks
nic_locks=(TRANSOM_LOCKS=provider FI_STRICT_PROFILE=cxi "${strict[@]}")
mpi "$far" 2 "${nic_locks[@]}" FI_STRICT_FAULTS=distance "$nic/round_trips" nic_locks
mpi "$far" 4 "${nic_locks[@]}" FI_STRICT_FAULTS=reorder locks
mpi "$far" 2 TRANSOM_LOCKS=provider '~!TRANSOM_LOCKS=provider, but .* has no 64-bit atomics' rget_strided
for profile in efa verbs; do direct_cost $profile allocate; done
direct_cost cxi dynamic

check "a named provider is not left" as_rank_1 FI_STRICT_FAULTS=domain FI_STRICT_PROFILE=cxi "${strict[@]}" \
  '~!level=error kind=setup rank=1 .*provider=cxi .*fi_domain failed'
check "all ranks leave a provider that one lacks" as_rank_1 FI_STRICT_PROFILE=none FI_STRICT_PROFILE=efa "${unnamed[@]}" \
  "${moved[@]}" '~rank 0 on .* has provider efa .*, but rank 1 on .*next provider'
check "all ranks leave verbs on separate fabrics" as_rank_1 FI_STRICT_FABRIC=IB-0xfec0 FI_STRICT_PROFILE=verbs \
  "${unnamed[@]}" "${moved[@]}" '~rank 0 on .* has provider verbs;ofi_rxm .* on fabric .*, but rank 1 on '

# Each profile has one endpoint at most. cxi's has four receives, and verbs lists a GID first.
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${unnamed[@]}" '~2~provider=cxi .*offload=read,write,atomics sleep=on_descriptor' \
  +fi_writes "$nic/remapped_buffers"
mpi "$far" 2 FI_STRICT_PROFILE=efa "${unnamed[@]}" FI_STRICT_REGISTRATIONS=6 \
  '~2~provider=efa .*offload=read,write sleep=on_descriptor' +fi_writes -fi_atomics "$nic/pinned_memory"
mpi "$far" 2 FI_STRICT_PROFILE=efa "${unnamed[@]}" FI_STRICT_EMULATES=1 '~2~provider=efa .*offload=none' \
  -fi_reads -fi_writes -fi_atomics model 1 3
mpi "$far" 2 FI_STRICT_PROFILE=opx "${unnamed[@]}" '~2~provider=opx .*offload=none sleep=never' \
  -fi_reads -fi_writes -fi_atomics model 1 3
mpi "$far" 2 FI_STRICT_PROFILE=psm3 "${strict[@]}" TRANSOM_ROUTE=direct '~2~sleep=never' +fi_reads +fi_writes progress
mpi "$far" 2 FI_STRICT_PROFILE=psm3 FI_STRICT_NAME=strict "${strict[@]}" '~2~provider=strict .*sleep=never' progress

woken() {
  job hosts 3 FI_STRICT_PROFILE="$1" "${strict[@]}" "$nic/idle_target" &&
    (($(counted wakeups) >= 20 && $(counted late_wakeups) <= $(counted wakeups) / 4))
}
for profile in cxi efa; do
  if have_test_hosts; then
    alone=1 check "traffic wakes an idle target on $profile" woken $profile
  else
    skip "traffic wakes an idle target on $profile" "several hosts need root, network namespaces and iproute2"
  fi
done

# Each rank is a node of its own, so that both puts go to the provider.
survivors=1 mpi "${far/hosts/hosts3}" 3 FI_STRICT_PROFILE=cxi "${strict[@]}" TRANSOM_ROUTE=direct TRANSOM_PEER_TIMEOUT=2s \
  '~kind=timeout rank=0 .*peer=2 ' '~0~level=error .*peer=1 ' "$nic/silent_target"
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" FI_STRICT_FAULTS=link TRANSOM_PEER_TIMEOUT=20s \
  '~!kind=transport .*fi_op=fi_send .*status="No route to host"' rget_then_fetch_op
mpi "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" FI_STRICT_FAULTS=stray \
  '~2~level=warn kind=completion .*vendor_err=42 vendor_text="an injected' rget_then_fetch_op
mpi "$far" 2 FI_STRICT_PROFILE=pedant FI_STRICT_NAME=sockets "${strict[@]}" TRANSOM_PROVIDER=sockets \
  FI_STRICT_FAULTS=congestion rget_then_fetch_op

# cxi orders a write behind a write, but not a read.
ordered=(FI_STRICT_PROFILE=cxi "${strict[@]}" FI_STRICT_FAULTS=delay)
mpi "$far" 2 "${ordered[@]}" '~atomics_in_flight=([2-9]|[0-9]{2})$' "$nic/atomic_order" writes
mpi "$far" 2 "${ordered[@]}" '~atomics_in_flight=1$' "$nic/atomic_order" mixed
mpi "$far" 2 "${ordered[@]}" '~atomics_in_flight=([2-9]|[0-9]{2})$' "$nic/atomic_order" mixed none
