# shellcheck shell=bash
# Starts MPI jobs for the tests, the example and the benchmarks. The caller sets $mpiexec, and may
# set $launcher to what launcher_kind prints for that.

test_dir=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# Private test hosts need root, network namespaces and iproute2.
have_test_hosts() {
  if [[ -z ${test_hosts_work:-} ]]; then
    test_hosts_work=no
    "$test_dir/hosts" 1 true >/dev/null 2>&1 && test_hosts_work=yes
  fi
  [[ $test_hosts_work == yes ]]
}

# Prints intel, hydra, openmpi5 or openmpi4.
launcher_kind() {
  case $("${mpiexec:?}" --version 2>&1) in
    *Intel*) echo intel ;;
    *HYDRA*) echo hydra ;;
    *'Open MPI) '[5-9]*) echo openmpi5 ;;
    *) echo openmpi4 ;;
  esac
}

# launch SECONDS HOSTS RANKS COMMAND...
# Deals ranks round-robin to private test hosts or, where there are none, runs on this one over loopback.
# If $survivors is set, the job goes on when a rank dies. Such a job may never end by itself, so
# call this in the background; it becomes the process to kill. So it does if $killed is set.
launch() {
  local seconds=$1 hosts=$2 ranks=$3 command list=localhost
  local -x OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  command=("${mpiexec:?}")
  if have_test_hosts; then
    command=("$test_dir/hosts" "$hosts" "$mpiexec")
    list=$(seq -s, -f h%g "$hosts")
  else
    local -x TRANSOM_DEVICE=${TRANSOM_DEVICE:-lo} UCX_TLS=self,sm OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
  fi
  case ${launcher:-$(launcher_kind)} in
    intel)
      local -x I_MPI_ROOT=${mpiexec%/bin/*} I_MPI_HYDRA_BOOTSTRAP_EXEC=/run/hosts/on I_MPI_PIN=0 FI_PROVIDER=${FI_PROVIDER:-tcp}
      local -x LD_LIBRARY_PATH=$I_MPI_ROOT/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
      command+=(-hosts "$list" -ppn 1 ${survivors:+-disable-auto-cleanup})
      ;;
    hydra) command+=(-hosts "$list" ${survivors:+-disable-auto-cleanup}) ;;
    openmpi5)
      command+=(-H "$list" --map-by node:oversubscribe --bind-to none ${survivors:+--with-ft ulfm})
      ;;
    *) command+=(-H "$list" --map-by node --oversubscribe --bind-to none ${survivors:+--enable-recovery}) ;;
  esac
  local becomes=${survivors:-}${killed:-}
  ${becomes:+exec} timeout -k 1 "$seconds" "${command[@]}" -n "$ranks" "${@:4}" </dev/null
}
