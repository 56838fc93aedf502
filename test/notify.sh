# shellcheck shell=bash
# Notified RMA. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

read -ra transom_flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --define-variable=libdir="$libdir" \
  --define-variable=includedir="$libdir/../include" --cflags --libs transom)

# notified SOURCE   Builds it once, as users do, and prints the program's name.
notified() {
  local program
  program=$scratch/notify_$(basename "$1" .c)
  [[ -x $program ]] || "${cc[@]}" -g -O1 -Wall -Werror "$test_dir/$1" -o "$program" "${transom_flags[@]}" "${mpi_libraries[@]}" -ldl -pthread >&2
  echo "$program"
}

operations=$(notified notify/operations.c)
if [[ ${TEST_SUITE:-} == verbs* ]]; then
  verbs 2 +fi_writes +fi_reads +notifications "$operations"
  return
fi
rules=$(notified notify/rules.c)
mpi "$far" 3 +fi_writes +frame_ops +notifications --bare "$operations"
mpi node 3 +mapped_ops +cma_ops +frame_ops +notifications "$operations"
mpi "$far" 2 "$rules"

notify_in_fortran() {
  fortran "$libdir/../include/transom_notify.f90" "$test_dir/notify/bindings.f90" -o bindings "${transom_flags[@]}" &&
    job loopback 2 +notifications --bare ./bindings
}
printf 'program probe\nuse mpi_f08\nend\n' >probe.f90
if wanted "notify in fortran" && fortran probe.f90 -o probe >/dev/null 2>&1; then
  check "notify in fortran" notify_in_fortran
else
  skip "notify in fortran" "this MPI's binding does not compile with the gfortran here"
fi

# intels HOSTS   Intel MPI runs the program by itself too.
intels() {
  "${cc[@]}" "$test_dir/notify/intel.c" -o intel "${mpi_libraries[@]}" -ldl && job "$1" 2 +notifications ./intel &&
    { [[ $launcher != intel || $abi != mpich ]] || says '^ok$' launch "$job_seconds" "$([[ $1 == hosts ]] && echo 2 || echo 1)" 2 ./intel; }
}
# As under Bull's Open MPI, whose MPIX_Win_create_notify makes a window.
intels_refused() {
  "${cc[@]}" "$test_dir/notify/intel.c" -o intel "${mpi_libraries[@]}" -ldl && job node 2 '~!does not provide MPIX_Win_create_notify' ./intel
}
if [[ $abi == openmpi ]]; then
  check "notify by Intel's names is refused" intels_refused
else
  for place in node "$far"; do check "notify by Intel's names, $place" intels "$place"; done
fi
[[ ${TEST_SUITE:-} != host ]] || return 0

rest_is_thorough

mpi node 2 "$rules"
mpi "$far" 2 TRANSOM_WARN_AFTER=1s TRANSOM_STATS=on '~kind=stall rank=0 .*status=not_notified .*site=rules.c:' \
  '~kind=stall rank=0 .*status=polling .*call=MPIX_Win_get_notify_value' '~long_wait=notification waiter=0 waited_s=[1-9]' "$rules" late
mpi node 2 TRANSOM_SYNC_TIMEOUT=1s '~!kind=timeout rank=0 .*status=not_notified' "$rules" late
mpi "$far" 2 TRANSOM_ROUTE=direct TRANSOM_GATHER_LIMIT=0 "$operations" few
mpi "$far" 2 'TRANSOM_PROVIDER=tcp;ofi_rxm' TRANSOM_ATOMICS=provider TRANSOM_LOCKS=provider +fi_atomics "$operations" few
for profile in cxi efa verbs pedant; do
  mpi "$far" 2 FI_STRICT_PROFILE=$profile "${strict[@]}" FI_STRICT_FAULTS=reorder,delay FI_STRICT_SEED=1 +fi_writes "$operations"
done
if [[ -n ${every_vendor:-} ]]; then
  for place in node "$far"; do in_turn "$place" 2 +gpu_copies "$operations"; done
  in_turn "$far" 2 FI_STRICT_PROFILE=cxi "${strict[@]}" +fi_writes +confirming_reads "$operations"
fi
success='^notified: .* right' mpi "$far" 3 +notifications "$(notified ../examples/pipelined_stencil.c)" 30
