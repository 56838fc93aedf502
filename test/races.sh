# shellcheck shell=bash
# The race checker. Part of ./run, which explains the notation.
# shellcheck disable=SC2034,SC2154

no_race=(TRANSOM_RACES=on '~0~kind=race ' '~1~kind=checked .* races=0 operations=[1-9]')

if [[ ! -x $libdir/transom/locator ]]; then
  skip "races" "the build lacks libdw"
  return
elif [[ -n $sanitize ]]; then
  skip "races" "the checker is never built with a sanitizer"
  return
fi

races=$build/test/races

# marked SOURCE   The pairs of lines that have the same mark. One with a capital counts if the last job saw loads.
marked() {
  local letters=A-Za-z
  ! grep -q 'watch=none' job || letters=a-z
  grep -no " @[$letters][a-z_]*" "$test_dir/races/$1.c" | awk -F: '{ lines[$2] = lines[$2] " " $1 } END { for (mark in lines) print lines[mark] }' | sort
}
reported() {
  sed -n "s/.* kind=race .* site=$1.c:\([0-9]*\) .* peer_site=$1.c:\([0-9]*\) .*/\1 \2/p" job |
    awk '{ print $1 < $2 ? " " $1 " " $2 : " " $2 " " $1 }' | sort
}
# finds_marks SOURCE ARGUMENT...   The job reports each marked pair once, and nothing else.
finds_marks() {
  job "${@:2:2}" TRANSOM_RACES=on "${@:4}" && diff <(marked "$1") <(reported "$1") &&
    grep -q "kind=checked .* races=$(marked "$1" | wc -l) " job
}

# Without protection keys each instruction is a trap, and racy.c has more than the default time pays for.
ample=()
grep -qw ospke /proc/cpuinfo || ample=(TRANSOM_RACES_WATCH=1min)
# The guest's emulated processor has them, whatever this machine's has.
[[ ${TEST_SUITE:-} != verbs ]] || ample=('~watch=(keys|none) ')

# `ordered` meets faults of MPICH over UCX and over sockets; see "Limits that the hosts set" in docs/semantics.md.
over_tcp=()
! "${mpiexec%/*}/mpichversion" 2>/dev/null | grep -q 'Device:.*ofi' || over_tcp=(MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp)

two_origins='kind=race rank=0 .*call=MPI_Put site=racy.c:[0-9]+ peer=2 peer_call=MPI_Put peer_site=racy.c:[0-9]+ owner=1'
two_origins+=' window="the grid" offset=40 bytes=8 hint="nothing orders'
check "races are found, $far" finds_marks racy "$far" 3 "${ample[@]}" "~1~$two_origins" '~local flush is not enough' "$races/racy"
check "races: none in ordered code, $far" job "$far" 3 "${no_race[@]}" "${over_tcp[@]}" '~unfollowed=none unchecked=0' "$races/ordered"
[[ ${TEST_SUITE:-} != host && ${TEST_SUITE:-} != verbs ]] || return 0

rest_is_thorough

check "races are found, node" finds_marks racy node 3 "${ample[@]}" "~1~$two_origins" "$races/racy"
check "races: none in ordered code, node" job node 3 "${no_race[@]}" '~unfollowed=shared_memory unchecked=0' "$races/ordered"
check "races: none by an order that is not followed" job "$far" 3 "${no_race[@]}" \
  "~unfollowed=${component:+persistent_collectives,}unmatched_messages,threads " "$races/ordered" unfollowed
check "races: the first ends the job" job node 3 'TRANSOM_RACES= Abort' "~!$two_origins" '~1~kind=race ' "$races/racy"

endless_epoch() {
  job node 2 "${no_race[@]}" '~dropped=[1-9].*history was dropped' "$races/guest" 300000 && figure growth_kib '< 8192'
}
check "races: a guest, in bounded memory" endless_epoch

instrumented=(TSAN_OPTIONS=report_bugs=0 UCX_MEM_EVENTS=no '~watch=tsan')
# Without these, Open MPI 5 starts no program that has ThreadSanitizer.
[[ $launcher != openmpi5 ]] || instrumented+=(PMIX_MCA_gds=hash OMPI_MCA_memory=^patcher)
with_tsan() {
  "${cc[@]}" -g -fopenmp -fsanitize=thread "$test_dir/races/threads.c" -o threads "${mpi_libraries[@]}" &&
    finds_marks threads "$far" 2 "${instrumented[@]}" ./threads
}
ordered_with_tsan() {
  "${cc[@]}" -g -fsanitize=thread "$test_dir/races/ordered.c" -o ordered "${mpi_libraries[@]}" &&
    job "$far" 3 "${no_race[@]}" "${over_tcp[@]}" "${instrumented[@]}" ./ordered
}
if "${cc[0]}" -v 2>&1 | grep -q '^gcc version'; then
  check "races among threads" with_tsan
  check "races: none in ordered code, instrumented" ordered_with_tsan
else
  skip "races in instrumented code" "they need GCC's ThreadSanitizer"
fi

# quiet PLACE RANKS PROGRAM [ARGUMENT...]
quiet() { check "races: none in $3, $1" job "$1" "$2" "${no_race[@]}" "${@:3}"; }
quiet node 2 model 1 2

rest_is_exhaustive

racy_halo() {
  "${cc[@]}" -g "$test_dir/../examples/racy_halo.c" -o halo "${mpi_libraries[@]}" &&
    success='^rank 1 has' job node 2 TRANSOM_RACES=on '~1~kind=race .*window=halo .*before it is complete' ./halo &&
    success='^rank 1 has 1$' job "$far" 2 "${no_race[@]}" ./halo cured
}
check "races: the example" racy_halo
mpi node 1 --bare TRANSOM_RACES=on "LD_PRELOAD=$libdir/libtransom.so.0" '~only if transom-run starts' create_on_self
mpi node 1 TRANSOM_RACES=fatal "~!TRANSOM_RACES cannot be 'fatal'" create_on_self
# shellcheck disable=SC2016
killed=yes check "races: on one rank only" job node 2 '~rank=1 .*peer=0 .*all ranks need TRANSOM_RACES' --bare sh -c \
  '[ "${PMIX_RANK:-$PMI_RANK}" = 0 ] || export TRANSOM_RACES=on; exec "$0" "$1"' "$transom_run" "$programs/rget_strided"
for place in node "$far"; do
  quiet "$place" 3 model 100 10
  quiet "$place" 2 model tour 2
  quiet "$place" 4 locks
  quiet "$place" 2 threads_fetch_op
  success='^notified: .* right' check "races: none in notified RMA, $place" job "$place" 3 "${no_race[@]}" "$(notified ../examples/pipelined_stencil.c)" 30
done
