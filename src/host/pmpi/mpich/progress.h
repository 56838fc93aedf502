// How MPICH's progress loop polls the engine. Any application thread may be in that loop.
#pragma once

#include <atomic>
#include <string>
#include <utility>

#include "host/process.h"

namespace transom::host::pmpi::mpich {

inline std::atomic<bool> in_progress_loop{false};

/// MPI_Request_free runs MPICH's loop. Polling the engine there would make a program that frees its requests
/// wait for the reply to each operation, so the first turn after an operation is skipped.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool has_just_issued = false;

/// Returns false once Transom has left the loop. MPICH holds a lock here, so this function must make no MPI
/// call, not even to finish a request.
inline bool poll_from_host() noexcept {
  if (!in_progress_loop.load(std::memory_order_acquire)) return false;
  if (!std::exchange(has_just_issued, false)) Process::current()->runtime.engine().poll_from_host();
  return true;
}

/// The text of MPI_Get_library_version.
std::string library_version();

// See Family. The last is in finalize.cc.
void drive_host();
void enter_progress_loop();
int start_request(MPI_Grequest_query_function* query, MPI_Grequest_free_function* free,
                  MPI_Grequest_cancel_function* cancel, void* token, MPI_Request* request);
void prepare_finalize();

/// private_hook.cc. False if the library is stripped, or of a version whose functions differ.
bool enter_by_private_hook();
/// libfabric_hook.cc. The first comes before MPICH starts. The second is false unless MPICH uses libfabric.
void watch_for_queue();
bool enter_before_libfabric();
/// ucx_hook.cc. False if MPICH does not call UCX, or the system forbids the redirection.
bool enter_before_ucx();

}  // namespace transom::host::pmpi::mpich
