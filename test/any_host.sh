# shellcheck shell=bash
# What every host MPI must pass, across two hosts. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

rma_programs
mpi "$far" 2 nested_types
mpi "$far" 2 request_errors threads
mpi "$far" 2 polls_move_messages
mpi "$far" 2 +frame_ops +fi_writes +fi_reads model tour 2
mpi node 2 +mapped_ops +cma_ops +frame_ops model 100 4
mpi node 2 +mapped_ops alloc_mem
mpi node 2 --as-shipped requests
mpi loopback 2 TRANSOM_WARN_AFTER=7min '~level=warn kind=stall rank=0 .*peer=1 ' settings
mpi "$far" 2 TRANSOM_STATS=on '~1~kind=stats .* ranks=2 windows=2$' observed
mpi "$far" 2 "$build/test/process/exit_handlers"
mpi "$far" 2 'OMPI_MCA_osc=^pt2pt' "$build/test/process/undisturbed"
success='^4 of 4 pairs of hosts work' mpi hosts 2 --bare "$bindir/transom-info" --check "$(host_library)"
