// The request of an operation that is complete at once, as one on mapped memory is. A generalized request
// would cost several times as much as the operation, so that of a send to MPI_PROC_NULL stands in for it.
//
// Most host MPIs return the same handle for all such sends. MPI_Wait then need not call the host MPI, and the
// next operation gets the handle again.
#pragma once

#include <mpi.h>

#include <atomic>
#include <utility>

namespace transom::host::pmpi {

/// Thread-safe.
class FinishedRequests {
 public:
  /// Null if there is no MPI_COMM_SELF.
  static MPI_Request take() {
    MPI_Request handle = common.load(std::memory_order_acquire);
    if (handle != MPI_REQUEST_NULL && (!counted || std::exchange(has_spare, false))) return handle;
    return take_from_host();
  }

  /// Completes the request as MPI_Wait would, if it is the common one and can be kept.
  static bool give_back(MPI_Request& request) noexcept {
    if (request != common.load(std::memory_order_acquire) || request == MPI_REQUEST_NULL) return false;
    if (counted && std::exchange(has_spare, true)) return false;
    request = MPI_REQUEST_NULL;
    return true;
  }

  /// At the start of MPI_Finalize.
  static void forget() noexcept { common = MPI_REQUEST_NULL; }

 private:
  static MPI_Request take_from_host();

  static inline std::atomic<MPI_Request> common{MPI_REQUEST_NULL};
  /// The host MPI counts the references to `common`, as Intel MPI does. Set before `common`.
  static inline bool counted = false;
  /// This thread holds such a reference.
  [[gnu::tls_model("initial-exec")]] static inline thread_local bool has_spare = false;
};

}  // namespace transom::host::pmpi
