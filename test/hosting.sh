# shellcheck shell=bash
# How Transom gets into a program. Part of ./run, which sets the variables.
# shellcheck disable=SC2154

fortran() {
  # shellcheck disable=SC2086
  OMPI_FC=${TEST_FC:-gfortran} MPICH_FC=${TEST_FC:-gfortran} "$mpifort" -w -fallow-argument-mismatch $sanitize "$@" "${mpi_libraries[@]}"
}

fortran_binding() { fortran "-D$1" "$test_dir/rma/bindings.F90" -o bindings && job loopback 2 +frame_ops ./bindings; }

for binding in mpif.h:USE_HEADER mpi:USE_MODULE mpi_f08:USE_F08; do
  statement="use ${binding%:*}"
  [[ $binding != mpif.h:* ]] || statement="include 'mpif.h'"
  printf 'program probe\n%s\nend\n' "$statement" >probe.f90
  if wanted "fortran ${binding%:*}" && fortran probe.f90 -o probe >/dev/null 2>&1; then
    check "fortran ${binding%:*}" fortran_binding "${binding#*:}"
  else
    skip "fortran ${binding%:*}" "this MPI's binding does not compile with the gfortran here"
  fi
done

example() {
  "${cc[@]}" "$test_dir/../examples/busy_target.c" -o example "${mpi_libraries[@]}" &&
    success='^Transom over .*: median' job "$far" 2 +frame_ops ./example
}
check "the example" example

# profiled preloaded|linked
profiled() {
  "${cc[@]}" -shared -fPIC "$test_dir/profiler.c" -o libprofiler.so "${mpi_libraries[@]}" || return
  "${cc[@]}" "$test_dir/rma/create_on_self.c" -o profiled -L. -Wl,-rpath,"$PWD" -lprofiler "${mpi_libraries[@]}" || return
  if [[ $1 == linked ]]; then
    job node 2 '~profiler saw 1 puts' ./profiled
  else
    job node 2 '~profiler saw 1 puts' --bare env LD_PRELOAD="$PWD/libprofiler.so" "$transom_run" "$programs/create_on_self"
  fi
}
check "a linked profiler" profiled linked
check "a preloaded profiler" profiled preloaded

check "transom-run passes the status on" exits_with 7 "$transom_run" -- sh -c 'exit 7'
check "transom-run without a program" exits_with 2 "$transom_run"
check "transom-run with a missing program" exits_with 127 "$transom_run" ./missing

if [[ $("${mpicc%/*}/mpichversion" -d 2>/dev/null) == *ch3* ]]; then
  skip served_in_host "MPICH's ch3 device runs no hook while it blocks"
else
  for place in node "$far"; do mpi "$place" 2 TRANSOM_PEER_TIMEOUT=20 +frame_ops served_in_host; done
fi

if [[ $abi == openmpi ]]; then
  mpi hosts 2 -pmix_lookups rget_strided
  mpi loopback 2 OMPI_MCA_osc_transom_route=direct TRANSOM_ROUTE=frames +fi_reads rget_strided
fi
# MPICH spawns only over libfabric.
if wanted spawn && MPIR_CVAR_CH4_NETMOD=ofi launch 30 1 2 "$programs/spawn" probe >/dev/null 2>&1; then
  mpi node 2 MPIR_CVAR_CH4_NETMOD=ofi spawn
else
  skip spawn "this MPI cannot spawn"
fi

if [[ -n $component ]]; then
  check "selected by --mca osc transom" job loopback 2 --bare --mca osc transom \
    --mca mca_base_component_path "$libdir/transom:SYSTEM_DEFAULT" "$programs/rget_strided"
fi
if [[ -x $programs/sessions ]]; then
  mpi loopback 2 sessions
  mpi loopback 2 sessions after_world
fi
[[ ! -x $programs/large_counts ]] || mpi node 2 +cma_ops large_counts

# One rank's end must be that of the job, though no other rank shares its host.
# fatal_error MODE CALL
fatal_error() { mpi hosts 2 "~!level=error .*rank=1 .*call=$2 " '~0~outlived' '~last words' "$build/test/process/fatal_error" "$1"; }
fatal_error call MPI_Win_complete
fatal_error request MPI_Rget
fatal_error creation MPI_Win_allocate
if [[ -x $programs/sessions ]]; then
  fatal_error session MPI_Win_complete
  skipping "$([[ $debian != mpich ]] || echo "MPICH 4.0 fails an assertion when a window gets MPI_ERRORS_ABORT")" \
    fatal_error abort MPI_Win_complete
fi
check "one rank's bad setting ends the job" as_rank_1 TRANSOM_ROUTE=fast "~!TRANSOM_ROUTE cannot be 'fast'"
skipping "$([[ $launcher != openmpi5 ]] || echo "Open MPI 5's launcher is not reliable when a rank exits before MPI_Init")" \
  check "one rank's bad TRANSOM_ENABLE ends the job" as_rank_1 TRANSOM_ENABLE=never '~!TRANSOM_ENABLE must be on or off'

linked() {
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --define-variable=libdir="$libdir" --libs transom)
  "${cc[@]}" "$test_dir/rma/rget_strided.c" -o linked "${flags[@]}" "${mpi_libraries[@]}" && job loopback 2 --bare ./linked
}
check "linked through pkg-config" linked
