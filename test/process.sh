# shellcheck shell=bash
# Transom as a guest: the programs in process/. Part of ./run, which explains the notation.
# shellcheck disable=SC2154

guests=$build/test/process

# ends_by_itself MODE REGEX [burst]   The job fails saying that, before timeout ends or kills it.
ends_by_itself() {
  local -x TRANSOM_SHARED_MEMORY=off TRANSOM_DEVICE=lo
  says "$2" launch "$job_seconds" 1 2 "$transom_run" "$guests/interrupted" "$1" "${@:3}" &&
    ((said_status != 0 && said_status != 124 && said_status != 137))
}
for mode in exit finalize; do check "interrupted $mode" ends_by_itself $mode '^leaving'; done
check "interrupted finalize burst" ends_by_itself finalize '^leaving' burst

mpi "$far" 2 "$guests/exit_handlers"
mpi "$far" 2 'OMPI_MCA_osc=^pt2pt' "$guests/undisturbed"
# On Intel MPI the growth levels off at 17 MiB, with ten times as many gets too.
allowed=()
[[ $launcher != intel ]] || allowed=(24)
mpi "$far" 2 "$guests/freed_requests" "${allowed[@]}"
mpi node 2 "$guests/throwing_handler"

# A C program, so that the sanitizer starts without the C++ library. Transom throws within it.
with_address_sanitizer() {
  "${cc[@]}" -fsanitize=address "$test_dir/rma/window_error_handler.c" -o sanitized "${mpi_libraries[@]}" &&
    job node 2 "ASAN_OPTIONS=detect_leaks=0:suppressions=$test_dir/asan.supp" UCX_MEM_EVENTS=no ./sanitized
}
if [[ -z $sanitize && -f $("${cc[@]}" -print-file-name=libasan.so) ]]; then
  check "a program with AddressSanitizer" with_address_sanitizer
else
  skip "a program with AddressSanitizer" "the compiler has none, or Transom is built with a sanitizer itself"
fi
rest_is_thorough

mpi "$far" 2 '~!kind=misuse rank=0 .*call=MPI_Win_unlock_all .*a signal has interrupted' "$guests/interrupted" unlock
for place in node "$far"; do
  mpi "$place" 3 TRANSOM_SYNC_TIMEOUT=1500ms '~2~level=error' '~2~kind=timeout .* peer=2 .*target=1 ' "$guests/lock_timeout"
done

# The host's own copies between processes would be refused too.
no_host_cma=(OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma UCX_POSIX_USE_PROC_LINK=n)
for when in early late; do
  check "hardened $when" job node 2 "${no_host_cma[@]}" +mapped_ops -cma_ops '~0~kind=endpoint' "$guests/hardened" $when
done
if have_test_hosts; then
  check "hardened contained" job node 2 "${no_host_cma[@]}" "UCX_TLS=self,tcp" "$guests/hardened" contained
else
  skip "hardened contained" "namespaces need root"
fi

mpi node 2 '~0~kind=endpoint' "$guests/limited" file_size 512
mpi node 2 TRANSOM_TRACE=too_large TRANSOM_TRACE_SIZE=8M '~2~level=warn .*limit of 4096 KiB .*ulimit -f.*not traced' \
  '~0~kind=endpoint' "$guests/limited" file_size 4096
if [[ $sanitize != *undefined* ]]; then
  mpi node 2 "$guests/limited" descriptors
else
  skip "limited descriptors" "UBSan needs file descriptors of its own to check an object's type"
fi
