# shellcheck shell=bash
# One installation under every MPI. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

check "the ABI's constants are those of mpi.h" says '^1[0-9]{2} constants, 0 wrong' with_libraries "$build/test/abi/constants"
mpi node 2 "$build/test/abi/newer_calls"

exported() { nm -D --defined-only "$1" | awk '{ print $3 }' | sort; }

# Every function of the host's that takes a window, but those that only need its handle.
no_entry_point_is_missed() {
  local rma='^P?MPIX?_(Win_.*|R?(put|get|accumulate|get_accumulate|fetch_and_op|compare_and_swap)(_notify)?(_c)?)$'
  local handle_only='Win_(.*errhandler.*|.*_keyval|.et_name|set_attr|delete_attr|c2f|f2c|fromint|toint)$'
  exported "$(host_library)" | grep -iE "$rma" | grep -vE "$handle_only" | grep -viE '_fn_*$' >host_symbols
  (($(wc -l <host_symbols) >= 70)) && ! exported "$libdir/libtransom.so" | comm -13 - host_symbols | grep .
}
check "no RMA entry point reaches the host" no_entry_point_is_missed

# extension NAME [ARGUMENT]
extension() {
  "${cc[@]}" -shared -fPIC "$test_dir/abi/extended_mpi.c" -o libextended.so -Wl,--no-as-needed "${mpi_libraries[@]}" &&
    "${cc[@]}" "$test_dir/abi/extension.c" -o extension -L. -Wl,-rpath,"$PWD" -lextended "${mpi_libraries[@]}" &&
    job "$far" 2 "~!level=error kind=setup .*does not provide $1;" '~0~the host MPI got' ./extension "${@:2}" &&
    TRANSOM_ENABLE=off says 'the host MPI got 7' launch "$job_seconds" 1 1 "$transom_run" ./extension "${@:2}"
}
if [[ -z $component ]]; then
  check "a vendor's call is refused" extension MPIX_Win_wait_stream
  check "a call that is new to Transom is refused" extension MPIX_Win_invent unknown
fi
[[ $abi != openmpi ]] || check "a notify call with another signature is refused" extension MPIX_Put_notify notify

turned_off() {
  TRANSOM_ENABLE=' Off' TRANSOM_LOG=info says '^ok$' launch "$job_seconds" 1 2 \
    env LD_PRELOAD="$libdir/libtransom.so.0" "$build/test/abi/newer_calls" off &&
    ! grep 'transom:' said | grep -v 'has no MPI_Session_init'
}
check "TRANSOM_ENABLE=off" turned_off
mpi node 1 TRANSOM_ENABLE=never '~!TRANSOM_ENABLE must be on or off, not never' create_on_self
mpi node 1 TRANSOM_ENABLE=yes '~0~level=warn' create_on_self

# The library serves an Open MPI 4.1 for which there is no component. The copy also shows that an installation can
# be moved, even to a path with a space.
without_component() {
  cp -r "${bindir%/*}" 'a copy' && rm 'a copy/lib/transom/mca_osc_transom.so' &&
    ln -s "$PWD/a copy/bin/transom-run" run && transom_run=$PWD/run job "$far" 2 +frame_ops requests
}
if [[ -n $component ]]; then
  mpi node 2 '~0~level=warn' OMPI_MCA_osc=^pt2pt requests
  check "Open MPI 4.1 without the component" without_component
fi

late=$build/test/abi/late
as_library() { "${cc[@]}" -shared -fPIC "$test_dir/rma/rget_strided.c" -o program.so "${mpi_libraries[@]}"; }
two_installations() {
  cp -r "${bindir%/*}" site && as_library &&
    job node 2 '~0~level=warn' --bare env LD_PRELOAD="$PWD/site/lib/libtransom.so.0" "$transom_run" "$late" ./program.so
}
stub_first() {
  "${cc[0]}" -DLIBRARY -DPROGRAM -shared -fPIC "$test_dir/abi/unknown_mpi.c" -o stub.so && as_library &&
    job node 2 '~2~^put 1 ' "$late" ./stub.so ./program.so
}
by_handle() {
  says "${component:+component is loaded}$([[ -n $component ]] || echo 'has served nothing')" \
    launch "$job_seconds" 1 1 "$transom_run" "$late" --handle "$(host_library)" && (($(wc -l <said) == 1))
}
check "two installations in one process" two_installations
check "a serial stub before the real MPI" stub_first
check "calls that are found by a handle" by_handle

rest_is_thorough

# shellcheck disable=SC2016
loads_nothing() { "$transom_run" sh -c 'grep -q libtransom /proc/$$/maps && ! grep -E "interposer|libmpi|stdc" /proc/$$/maps'; }
check "a process without MPI loads nothing more" loads_nothing

# unserved REGEX   The program gets its arguments whole, and Transom says one line.
unserved() {
  says "$1" "$transom_run" ./program && ((said_status == 0)) && (($(wc -l <said) == 2)) &&
    grep -qx 'put 1 200000002 -3 4 5 600000006 700000007' said
}
unknown_mpi() {
  "${cc[0]}" -DLIBRARY -shared -fPIC "$test_dir/abi/unknown_mpi.c" -o libunknown.so &&
    "${cc[0]}" -DPROGRAM "$test_dir/abi/unknown_mpi.c" -o program -L. -Wl,-rpath,"$PWD" -lunknown &&
    unserved 'level=warn kind=setup .*does not know this MPI.*libunknown.so"$'
}
static_mpi() {
  "${cc[0]}" -DLIBRARY -DPROGRAM "$test_dir/abi/unknown_mpi.c" -o program && unserved 'level=warn kind=setup .*statically'
}
check "an unknown MPI gets one line" unknown_mpi
check "a static MPI gets one line" static_mpi
