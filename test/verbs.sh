# shellcheck shell=bash
# Real verbs: Soft-RoCE, in the guest of ./rdma-guest. Part of ./run, which explains the notation.
# TEST_SUITE=verbs-sample stops after the first few.
# shellcheck disable=SC2154

# verbs RANKS ARGUMENT...   A job on two hosts, which verbs must serve.
verbs() { mpi hosts "$1" "~$1~kind=endpoint .*provider=verbs;ofi_rxm device=rxe0" -providers_passed_over "${@:2}"; }

# with_limit KIB PROGRAM...   As a user with that much locked memory.
with_limit=$scratch/with_limit
cat >"$with_limit" <<'END'
#!/bin/bash
ulimit -l "$1" && exec setpriv --bounding-set -ipc_lock,-sys_ptrace "${@:2}"
END
chmod +x "$with_limit"
nic=$build/test/nic

# On verbs, MPICH's UCX pins more as the job goes on, and spins for ever under a low `ulimit -l`.
host_on_tcp=UCX_TLS=tcp,self

pinned() {
  job hosts "$1" "$host_on_tcp" +fi_writes "$nic/pinned_memory" && figure most_kib '<= 40 * 1024' &&
    figure after_free_kib '<= 24 * 1024' && figure each_peer_kib '<= 256'
}

verbs 2 "$nic/send_after_window"
verbs 2 '~2~cache_monitor=userfaultfd' +registration_hits +fi_writes +fi_reads "$nic/remapped_buffers"
if_thorough verbs 2 "$nic/stopped_target"
if_thorough check "little memory is pinned" pinned 2
if_thorough mpi hosts 2 '~1~level=warn kind=setup .*ulimit -l is 8192 KiB, and this rank needs at least [0-9]{5} KiB.*next provider' \
  '~2~kind=endpoint .*provider=net' "$host_on_tcp" "$with_limit" 8192 "$programs/rget_strided"
[[ $TEST_SUITE != verbs-sample ]] || return 0

# shellcheck source=test/notify.sh
source "$test_dir/notify.sh"
# shellcheck source=test/races.sh
source "$test_dir/races.sh"

if [[ -n $component ]]; then
  check "hooks stay with --mca osc transom" job hosts 2 '~2~provider=verbs' --bare --mca osc transom \
    --mca mca_base_component_path "$libdir/transom:SYSTEM_DEFAULT" "$nic/send_after_window"
  verbs 2 OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any "$nic/send_after_window"
  verbs 2 OMPI_MCA_btl=self,tcp,ofi FI_UNIVERSE_SIZE=16 '~2~cache_monitor=host' "$nic/remapped_buffers"
else
  linked_in() {
    "${cc[@]}" "$test_dir/nic/send_after_window.c" -o linked -L"$libdir" -Wl,-rpath,"$libdir" -ltransom "${mpi_libraries[@]}" &&
      job hosts 2 '~2~provider=verbs' --bare ./linked
  }
  check "hooks stay when linked in" linked_in
fi
verbs 2 FI_MR_CACHE_MONITOR=memhooks "$nic/send_after_window"
verbs 2 FI_MR_CACHE_MONITOR=disabled '~2~cache_monitor=none' -registration_hits "$nic/remapped_buffers"
# Nothing is cached once half of the limit is pinned, and UCX takes its share.
verbs 2 +registration_hits "$with_limit" 524288 "$nic/remapped_buffers"
check "little memory is pinned for each peer" pinned 8
if_thorough mpi hosts 2 TRANSOM_PROVIDER=verbs '~!level=error kind=setup .*ulimit -l is 8192 KiB, and this rank needs at least' \
  "$host_on_tcp" "$with_limit" 8192 "$programs/rget_strided"
if_thorough verbs 2 '~2~level=warn kind=key .*ulimit -l is 32768 KiB, and this rank needs at least [0-9]{5} KiB.*frames will carry' \
  -fi_writes "$host_on_tcp" "$with_limit" 32768 "$nic/pinned_memory" 32
if_thorough mpi hosts 2 '~!FAILED on h.*registration' "$host_on_tcp" --bare "$with_limit" 24000 "$bindir/transom-info" --check
success='^4 of 4 pairs of hosts work, over verbs' verbs 2 +fi_reads +fi_writes +wakeups --bare "$bindir/transom-info" --check

for route in auto frames direct; do
  direct=(+fi_reads +fi_writes)
  [[ $route != frames ]] || direct=(-fi_reads -fi_writes)
  verbs 2 TRANSOM_ROUTE=$route +frame_ops "${direct[@]}" model 1 3
  # An emulated fi_read for each of a million words would take a quarter of an hour.
  [[ $route != direct ]] || export TEST_SLOW_TRANSFERS=1
  rma_programs TRANSOM_ROUTE=$route '~provider=verbs' -providers_passed_over
done
verbs 2 +fi_writes +fi_reads +frame_ops "$nic/route_changes" 1 60
verbs 2 bad_keys
verbs 2 many_live_windows
verbs 2 nested_types
verbs 2 TRANSOM_ATOMICS=provider +fi_atomics +fi_reads model 1 3

for scenario in dead_flush dead_word_flush dead_large_get; do
  survivors=3 mpi hosts4 4 '~kind=transport rank=0 .*peer=1 .*provider=verbs' faults $scenario
done
survivors=1 mpi hosts 2 TRANSOM_PEER_TIMEOUT=10s '~kind=(timeout|transport) rank=0 .*peer=1 .*provider=verbs' \
  "$nic/link_down" 'ip link set eth0 down' 'ip link set eth0 up'

if command -v "nwchem.$debian" >/dev/null; then
  check NWChem water '~2~kind=endpoint .*provider=verbs;ofi_rxm'
else
  skip NWChem "Debian's nwchem for this MPI is missing"
fi
