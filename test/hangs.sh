# shellcheck shell=bash
# The places that lines name, and whom waits are charged to. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

if [[ ! -x $libdir/transom/locator ]]; then
  skip "hangs" "the build lacks libdw"
  return
fi

# at PROGRAM MARK   The line that has the comment @MARK.
at() { echo "$1.c:$(grep -n "/\* @$2 \*/" "$test_dir/hangs/$1.c" | cut -d : -f 1)"; }

# stuck PLACE RANKS MODE [SETTING | REGEX]...   The job is killed once each REGEX has come, or else it times out.
# A last space in one also stands for the line's end.
stuck() {
  local word settings=(TRANSOM_WARN_AFTER=1s) regexes=()
  for word in "${@:4}"; do
    if [[ $word == TRANSOM_* ]]; then settings+=("$word"); else regexes+=("~${word/% /( |\$)}"); fi
  done
  killed=yes job "$1" "$2" "${settings[@]}" "${regexes[@]}" "$build/test/hangs/stuck" "$3"
}
# hang PLACE MODE [SETTING | REGEX]...
hang() { check "hangs $1 $2" stuck "$1" 4 "${@:2}"; }

stall='level=warn kind=stall'
fence=$(at stuck fence) barrier=$(at stuck barrier) allocate=$(at stuck allocate) hold=$(at stuck hold)
receive=$(at stuck receive) compute=$(at stuck compute)
in_receive="peer_call=MPI_Recv peer_site=$receive"

hang "$far" barrier "$stall .* peer=2 .* site=$fence peer_call=MPI_Barrier peer_site=$barrier " \
  "kind=summary .*\"0-1,3: MPI_Win_fence at $fence; 2: MPI_Barrier at $barrier\""
hang "$far" first_window "$stall rank=0 .* peer=2 status=not_entered .* call=MPI_Win_allocate .*site=$allocate " \
  'kind=summary .*"0-1,3: MPI_Win_allocate; 2: no window yet"'
hang "$far" finalize "$stall .* peer=2 .* call=MPI_Finalize .*site=$(at stuck finalize) peer_call=none peer_site=$compute "
hang "$far" request_test "$stall rank=0 .* peer=2 .*status=lock_held .* site=$(at stuck request_test) $in_receive "
hang node misuse "kind=misuse rank=0 .* call=MPI_Put .*site=$(at stuck misuse) "
[[ ${TEST_SUITE:-} != host ]] || return 0

rest_is_thorough

hang "$far" second_window "$stall .* peer=2 .* call=MPI_Win_allocate .*site=$allocate $in_receive " \
  "kind=summary .*\"0-1,3: MPI_Win_allocate at $allocate; 2: MPI_Recv at $receive\""
hang node free "$stall .* peer=2 .* site=$(at stuck free) peer_call=none peer_site=$compute "
hang "$far" chain "$stall rank=0 .* peer=1 .* peer_site=$hold chain=1,2 end_call=MPI_Recv end_site=$receive "
hang "$far" cycle "$stall rank=1 .* peer=2 .* peer_site=$hold cycle=1,2 " "$stall rank=2 .* peer=1 .* cycle=1,2 "
hang "$far" flag "$stall rank=[23] .* peer=1 status=polling .* call=MPI_Fetch_and_op .*site=$(at stuck flag) $in_receive "
hang node own_flag "$stall rank=2 .* status=polling .* call=MPI_Win_sync .*site=$(at stuck sync) "
hang node shared_flag "$stall rank=2 .* status=polling .* site=$(at stuck shared_sync) "
hang "$far" two_fences "$stall .* cycle=([013],2|2,3) "
hang "$far" window_test "$stall rank=0 .* peer=2 .*status=no_complete .* site=$(at stuck window_test) $in_receive "
check "hangs: a timeout has the places" stuck "$far" 4 barrier TRANSOM_WARN_AFTER=1h TRANSOM_SYNC_TIMEOUT=1s \
  "level=error kind=timeout .* peer=2 .* site=$fence peer_call=MPI_Barrier peer_site=$barrier "

# checked PLACE MODE REGEX   With the race checker, which has waits and a window of its own.
checked() {
  unsanitized "the checker is never built with a sanitizer" \
    check "hangs $1 $2, with the race checker" stuck "$1" 4 "$2" TRANSOM_RACES=on "$3"
}
checked "$far" finalize "$stall .* status=in_checker .* call=MPI_Finalize .*site=$(at stuck finalize) "
checked node no_post "$stall rank=0 .* peer=2 status=in_checker .* call=MPI_Put .*site=$(at stuck no_post) "
checked "$far" flag "$stall rank=[23] .* peer=1 status=polling .*site=$(at stuck flag) "
checked node shared_flag "$stall rank=2 .* status=polling .* site=$(at stuck shared_sync) "

one_line_each() {
  stuck "$far" "$1" barrier TRANSOM_WARN_AFTER="$2" "kind=summary .* ranks=$1 .*\"0-1,3-$(($1 - 1)): MPI_Win_fence at $fence; 2: " &&
    (($(grep -c kind=summary job) == 1 && $(grep -c "$stall" job) <= 4))
}
alone=1 check "hangs: a first window of 12 ranks" stuck "$far" 12 first_window "$stall rank=3 .* peer=2 status=not_entered "
alone=1 check "hangs: one summary for 16 ranks" one_line_each 16 2s
alone=1 if_exhaustive unsanitized "so many ranks would be too slow and too large" \
  check "hangs: one summary for 128 ranks" one_line_each 128 20s

for how in sleep naps malloc loader; do
  only=()
  [[ $how == sleep || $how == naps ]] || only=(unsanitized "a sanitizer replaces malloc, and takes the loader's lock in any thread")
  "${only[@]}" mpi "$far" 2 TRANSOM_WARN_AFTER=200ms "~$stall .* peer=1 .* peer_call=none peer_site=looked_at.c:" "$build/test/hangs/looked_at" $how
done
mpi "$far" 2 TRANSOM_WARN_AFTER=1s '~0~status=polling' "$build/test/hangs/slow" polls

# charged MODE REGEX   Both the statistics and the report name rank 5 first.
charged() {
  job "$far" 8 TRANSOM_STATS=on TRANSOM_TRACE=trace "~3~long_wait=[a-z]+ waiter=. peer=5 " "~$2" "$build/test/hangs/slow" "$1" &&
    grep -m 1 waited_for= job | grep ' waited_for=5 ' && says 'Advice: Rank 5 caused' "$bindir/transom-report" trace &&
    grep -A 2 'Ranks that were waited for' said | grep ' 5$'
}
alone=1 check "hangs: a straggler is charged" charged straggler "slow_call=MPI_Win_fence site=$(at slow fence) "
alone=1 check "hangs: a lock's holder is charged" charged hog "busy_call=MPI_Put site=$(at slow put) operations=80 bytes=640"

advised() {
  job node 2 TRANSOM_TRACE=trace "$build/test/hangs/slow" flushes &&
    says "Advice: A flush follows every small put at $(at slow flushed_put), " "$bindir/transom-report" trace &&
    grep 'Advice: 200 operations within a node .* MPI_Win_create at test.h:' said
}
check "hangs: the report gives advice" advised

# traced_hang MODE REGEX...
traced_hang() {
  stuck "$far" 4 "$1" TRANSOM_TRACE=trace kind=summary && "$bindir/transom-report" trace >said || return
  cat said
  for regex in "${@:2}"; do grep -qE "$regex" said || return; done
}
check "hangs: the trace of a fence" traced_hang barrier " 1 +2 +fence .* $fence$" "^  2 +MPI_Barrier at $barrier$"
check "hangs: the trace of a first window" traced_hang first_window " 3 +2 +create +$allocate$"
