# shellcheck shell=bash
# Stalls, timeouts and deaths. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

# fault PLACE SCENARIO [SETTING | EXPECTATION]...
fault() {
  local kind=timeout limit=TRANSOM_PEER_TIMEOUT=2s
  [[ $2 != dead* ]] || kind=transport limit=TRANSOM_PEER_TIMEOUT=300s
  [[ $2 != absent* ]] || limit=TRANSOM_SYNC_TIMEOUT=1500ms
  local -a reported=("~kind=$kind rank=0 .*peer=1 .*window=field")
  [[ $2 != dead_lock* ]] || reported=()
  if [[ $2 == dead* && $1 != hosts4 && $abi != openmpi ]]; then
    skip "$1 faults $2" "Hydra ends all ranks on the host of one that has died"
    return
  fi
  survivors=3 mpi "$1" 4 $limit "${@:3}" "${reported[@]}" faults "$2"
}

line='~1~kind=timeout rank=0 host=.* peer=1 peer_host=.* provider=.* device=.* endpoint=0 local=.* remote=.* status=no_reply'
line+=' vendor_err=0 waited_s=2.* op=fetch_and_op bytes=8 key=0x.* key_kind=user call=MPI_Win_flush window=field hint='
fault "$far" stopped_flush "$line"
fault "$far" stopped_request
fault hosts4 dead_fence '~3~kind=transport .*peer=1 '
if [[ $sanitize != *undefined* ]]; then
  mpi node 2 '~kind=setup rank=1 .*limit is 256 open files .ulimit -n' descriptors 0
  for spare in 2 6; do mpi node 2 descriptors $spare; done
  mpi "$far" 2 descriptors 4
else
  skip descriptors "UBSan needs file descriptors of its own to check an object's type"
fi
rest_is_thorough

fault "$far" stopped_large_get '~kind=timeout rank=0 .* endpoint=1 '
fault "$far" stopped_large_put
fault "$far" stopped_fence '~3~kind=timeout .*peer=1 '
fault "$far" stopped_lock '~3~kind=timeout .*peer=1 .*target=3 '
fault "$far" dead_flush '~1~kind=transport rank=0 '
fault "$far" dead_large_get '~1~kind=transport rank=0 '
fault "$far" dead_lock
fault "$far" dead_pscw '~kind=transport rank=2 .*peer=1 .*call=MPI_Win_wait'
fault "$far" absent_fence '~3~kind=timeout .*peer=1 '
fault "$far" absent_lock '~3~kind=timeout .*peer=1 .*target=3 '
fault "$far" absent_pscw '~kind=timeout rank=2 .*peer=1 .*call=MPI_Win_wait'
fault "$far" stopped_large_get FI_STRICT_PROFILE=verbs FI_STRICT_REVOKES=1 "${strict[@]}"
if_exhaustive fault "$far" stopped_large_get FI_STRICT_PROFILE=pedant "${strict[@]}"
fault "$far" stopped_large_put FI_STRICT_PROFILE=efa FI_STRICT_REVOKES=1 "${strict[@]}"
fault "$far" stopped_word_flush FI_STRICT_PROFILE=cxi FI_STRICT_REVOKES=1 "${strict[@]}" '~kind=timeout rank=0 .*waited_s=2.* op=put bytes=8 '
fault "$far" stopped_lock_all TRANSOM_LOCK_ALL_LIMIT=0 '~3~kind=timeout .*peer=1 .*locked a rank of the window exclusively'
fault "$far" dead_lock_all TRANSOM_LOCK_ALL_LIMIT=0
fault "$far" absent_lock TRANSOM_LOCKS=provider FI_STRICT_PROFILE=cxi "${strict[@]}" '~kind=timeout rank=0 .*peer=1 .*target=3 '
fault node stopped_flush
fault node dead_flush
fault node dead_lock
fault node dead_first_contact
fault node dead_first_contact TRANSOM_GATHER_LIMIT=0
fault "$far" stopped_fence TRANSOM_GATHER_LIMIT=0 '~3~kind=timeout .*peer=1 '
mpi node 3 '~kind=misuse .*in MPI_Win_fence and others in MPI_Win_free' missed_fence

for place in node "$far"; do
  mpi "$place" 6 TRANSOM_WARN_AFTER=1s \
    '~1~kind=stall .*peer=1 .*peers=1-2,4 status=not_entered .*call=MPI_Win_fence window=fence' '~1~kind=stall .*window=fence' \
    '~kind=status rank=0 .*peers=1-2,4 .*call=MPI_Win_fence window=fence' \
    '~1~kind=stall .*peer=3 .*target=1 status=lock_held lock=exclusive queue=(.,){4}. .*window=lock' '~1~kind=stall .*window=lock' \
    '~kind=stall rank=0 .*peer=1 .*status=no_post .*window=pscw' \
    '~kind=stall rank=3 .*peer=2 .*status=no_complete .*window=pscw' \
    '~kind=stall rank=0 .*peer=1 .*status=no_reply .*op=accumulate .*window=pause' '~0~level=error' stalls
done
