# shellcheck shell=bash
# Jobs under a private Slurm cluster of two test hosts. Part of ./run, which sets the variables.
# shellcheck disable=SC2154

# The --mpi that suits this MPI, and one that does not.
suitable=pmix unsuitable=none
[[ $debian != mpich ]] || suitable=pmi2 unsuitable=pmix

under_slurm() { timeout -k 1 "$job_seconds" "$test_dir/slurm-hosts" 2 "$@" </dev/null; }

# served COMMAND...   Both ranks of rget_strided are served, and have talked across the hosts.
served() {
  TRANSOM_LOG=info says '^ok$' under_slurm "$@" && ((said_status == 0)) &&
    (($(grep -c 'kind=counters.* windows=[1-9]' said) == 2)) && grep -q ' frame_ops=[1-9]' said
}

batch() {
  printf '#!/bin/sh\n%s\n' "$mpiexec -n 2 $transom_run $programs/rget_strided" >job.sh
  served sh -c 'sbatch --wait -N 2 --ntasks-per-node 1 -o out job.sh && cat out'
}

# The trace is readable after Slurm has killed the job.
cancelled() {
  # shellcheck disable=SC2016
  TRANSOM_TRACE=$PWD/trace TRANSOM_WARN_AFTER=500ms under_slurm sh -c \
    '"$@" 2>log & until grep -qs kind=stall log; do sleep 0.1; done; scancel --signal=KILL --name=stuck; ! wait $!' - \
    srun -J stuck -N 2 --mpi="$suitable" "$transom_run" "$programs/observed" sleep &&
    says 'Incomplete: The trace is cut off for ranks 0-1' "$bindir/transom-report" trace
}

# By itself, srun leaves the others running when a rank fails.
ends() { says 'level=error .*rank=1 ' under_slurm "$@" && ((said_status != 0 && said_status != 124)) && ! grep 'outlived' said; }

checks() { says '^4 of 4 pairs of hosts work' under_slurm "$@" && ((said_status == 0)); }

# Open MPI 4.1 stops in MPI_Init, with words of its own.
wrong_mpi() {
  local cause="2 tasks were started, .*srun's --mpi does not suit"
  [[ $debian != openmpi ]] || cause='direct launched using "srun"'
  says "$cause" \
    under_slurm srun -N 2 --mpi="$unsuitable" "$bindir/transom-info" --check "$(host_library)" &&
    ((said_status != 0)) && ! grep 'pairs of hosts work' said
}

if [[ $debian == none || -n $sanitize ]] || ! have_test_hosts || ! hash slurmctld slurmd srun munged 2>/dev/null; then
  skip "slurm" "it needs test hosts, Debian's Slurm and MUNGE, one of Debian's MPIs, and no sanitizer"
  return
fi
step=(srun -N 2 --mpi="$suitable")
check "slurm srun --mpi=$suitable" served "${step[@]}" "$transom_run" "$programs/rget_strided"
check "slurm sbatch with mpiexec" batch
check "slurm --export=NONE" served "${step[@]}" --export=NONE /usr/bin/env TRANSOM_LOG=info UCX_TLS=tcp,self \
  "$transom_run" "$programs/rget_strided"
check "slurm scancel with a trace" cancelled
check "slurm a fatal error" ends "${step[@]}" "$transom_run" "$build/test/process/fatal_error" call
check "slurm transom-info --check" checks "${step[@]}" "$bindir/transom-info" --check
check "slurm transom-info --check with --mpi=$unsuitable" wrong_mpi
