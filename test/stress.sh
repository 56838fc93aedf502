# shellcheck shell=bash
# The programs in stress/, which end with a line of figures. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

stress() { success='outcome=ok' job "$@"; }

incast() { stress "$1" 8 STRESS_LIMIT_S=800 incast "${@:2}" && figure origin_growth_mib '<= 16' && figure target_growth_mib '<= 16'; }
fair() { stress "$1" 6 lock_fairness "${@:3}" && figure min_max_share ">= $2"; }
scale() { stress "$1" 2 STRESS_LIMIT_S=800 scale "$2" "$3" && figure rss_growth_mib "<= $4"; }

many=loopback
! have_test_hosts || many=hosts4
check "windows that are freed leave nothing" scale "$far" churn 5000 1
if [[ $debian != none ]]; then
  check "live windows are small" scale node live 2000 10.5
else
  skip "live windows are small" "this MPI's own window behind each handle takes most of the limit"
fi

for mistake in range:RMA_RANGE far_range:RMA_RANGE detached:RMA_RANGE no_epoch:RMA_SYNC unlock:RMA_SYNC free_open:RMA_SYNC; do
  reported="outcome=reported .*class=MPI_ERR_${mistake#*:} usable_after=1"
  success=$reported mpi node 2 mistakes "${mistake%:*}"
  for route in frames direct; do success=$reported mpi "$far" 2 TRANSOM_ROUTE=$route mistakes "${mistake%:*}"; done
done

rest_is_thorough
for operation in accumulate get; do check "incast of 2,000,000 ${operation}s" incast $many $operation 2000000; done
alone=1 check "locks are fair" fair "$far" 0.9
# A rank that comes just too late for its mode's turn waits for the next.
alone=1 check "writers and MPI_Win_lock_all take turns" fair "$far" 0.4 2 all
alone=1 check "attached regions are small" scale "$far" attach 200000 32
nic_incast() {
  local -x FI_STRICT_PROFILE=cxi TRANSOM_ROUTE=direct "${strict[@]}"
  incast "$many" get 20000 && (($(counted fi_reads) > 0))
}
check "incast of gets on a NIC" nic_incast
for visit in "idle early" "http midrun" "random early" "random midrun"; do
  # shellcheck disable=SC2086
  success='outcome=ok ports=[1-9]' mpi hosts 2 stray_connection $visit
done

mpi $many 12 +frame_ops +fi_reads soak 3 3 300
mpi $many 12 FI_STRICT_PROFILE=cxi "${strict[@]}" "${hostile[@]}" +fi_reads soak 3 3 100
