# shellcheck shell=bash
# The tools, statistics, traces, and settings as people make them. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

# The driver's own checks must be able to fail.
check "an expectation on an unknown counter fails" exits_with 1 job node 1 -no_such_counter create_on_self
check "an expectation beside an expected failure counts" exits_with 1 job node 1 TRANSOM_ROUTE=fast \
  '~!cannot be' '~no such text' create_on_self

documented() {
  says "^Usage: .*$1" "$bindir/$1" --help && says "^$1 [0-9.]+ for " "$bindir/$1" --version &&
    exits_with 2 "$bindir/$1" --nonesuch || return
  local option
  for option in $("$bindir/$1" --help | grep -oE '^  --[a-z]+'); do
    grep -qF -- "${option//-/\\-}" "$test_dir/../man/$1.1" || { echo "no $option in the man page" && return 1; }
  done
}
for tool in transom-info transom-report transom-run; do check "$tool is documented" documented $tool; done

info=$bindir/transom-info
manual_is_current() { diff <("$info" --markdown) <(grep '^|' "$test_dir/../docs/settings.md"); }
check "the manual's table of settings is current" manual_is_current
check "transom-info says why it chose" says 'chosen: the first on offer' "$info"
check "transom-info fails on a bad setting" fails_saying 'TRANSOM_ROUTE cannot be' env TRANSOM_ROUTE=fast "$info"

info_as_json() {
  env "${strict[@]}" FI_STRICT_PROFILE=cxi TRANSOM_PROVIDER=cxi TRANSOM_TRACE=$'"a\\\t"' "$info" --json | python3 -c '
import json, sys
info = json.load(sys.stdin)
assert (info["provider"], info["key_kind"], info["key_bytes"]) == ("cxi", "provider", 8), info
assert info["errors"] == []
assert sum(one["verdict"].startswith("chosen") for one in info["providers"]) == 1, info
settings = {one["name"]: (one["value"], one["source"]) for one in info["settings"]}
assert settings["TRANSOM_TRACE"] == ("\"a\\\t\"", "environment") and settings["TRANSOM_LOG"] == ("warn", "default")'
}

traced() { job "$far" 2 TRANSOM_TRACE=traces/new TRANSOM_TRACE_SIZE=64k observed && python3 "$test_dir/report.py" "$bindir/transom-report" traces/new; }

if command -v python3 >/dev/null; then
  check "transom-info --json" info_as_json
  check "a trace tells what happened" traced
  for version in "$test_dir"/traces/*/; do
    check "a stored trace of $(basename "$version") opens" python3 "$test_dir/report.py" "$bindir/transom-report" "$version"
  done
else
  skip "transom-info --json and transom-report" "python3 is missing"
fi

outlives_job() {
  job "$far" 2 TRANSOM_TRACE=killed '~!.' observed hang && says 'Incomplete: The trace is cut off for ranks 0-1' "$bindir/transom-report" killed &&
    grep -A 2 'Waits that never ended' said | grep -E ' 0 +1 +fence ' && grep -E '^  [0-9.]+ s +0 +1 +fence |^  0 +0 B +[0-9.]+ s +sync' said
}
check "a trace outlives its job" outlives_job

bounded() {
  job node 2 TRANSOM_TRACE=small 'TRANSOM_TRACE_SIZE=16 KiB' fence_get_flood && job node 2 TRANSOM_TRACE=small create_on_self &&
    (($(stat -c %s small/rank-1.trace.1) == 16384)) && says 'Only the newest events are left for ranks 0-1' "$bindir/transom-report" small/*.1
}
check "a trace is bounded, and the one before it is kept" bounded
mpi node 2 TRANSOM_TRACE=/dev/null/x '~2~kind=setup .*TRANSOM_TRACE: .*not traced' create_on_self

summary=('~1~kind=stats .* ranks=2 windows=2$' '~1~kind=stats .*route=frames operations=10 bytes=10 '
  '~1~kind=stats .*hot_target=0 operations=11 bytes=65546$' '~1~kind=stats .*long_wait=fence waiter=0 peer=1 waited_s=[1-9].*caf')
mpi "$far" 2 TRANSOM_STATS=Yes "${summary[@]}" observed

mpi node 3 TRANSOM_PEER_TIMOUT=1 '~1~TRANSOM_PEER_TIMOUT is not a setting.* nearest is TRANSOM_PEER_TIMEOUT' create_on_self
stops_once() { job node 3 TRANSOM_LOG=loud '~!cannot be' create_on_self && (($(grep -c 'cannot be' job) == 1)); }
check "a bad setting stops the job once" stops_once

if ! have_test_hosts; then
  skip "transom-info --check, and settings that stay behind" "several hosts need root, network namespaces and iproute2"
  return
fi
success='^9 of 9 pairs of hosts work' mpi hosts3 4 --bare "$info" --check
mpi hosts 2 TRANSOM_DEVICE=lo TRANSOM_PEER_TIMEOUT=1s '~!FAILED from h2 \(rank 1\) to h1 \(rank 0\): .*transom: ' --bare "$info" --check

# Open MPI passes only its own variables on, and Hydra all.
stays_behind() {
  local -x HOSTS_BARE=1 TRANSOM_STATS=on
  launch 60 2 2 "$transom_run" "$programs/observed" >job 2>&1
  cat job
  grep -q '^ok$' job && grep -q 'kind=stats .* ranks=2 windows=2$' job &&
    (($(grep -c 'TRANSOM_STATS is set for rank 0 but not for rank 1; .*mpirun -x' job) == $([[ $abi != openmpi ]] && echo 0 || echo 1)))
}
unsanitized "the sanitizer's own would stay behind too" check "settings reach every rank, or that is reported" stays_behind
