#include "host/pmpi/finished.h"

#include <mutex>

#include "host/pmpi/module.h"
#include "host/support/errors.h"

namespace transom::host::pmpi {
namespace {

MPI_Request send_to_nobody() {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Isend(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request), "MPI_Isend");
  return request;
}

}  // namespace

MPI_Request FinishedRequests::take_from_host() {
  if (!world_is_open()) return MPI_REQUEST_NULL;
  MPI_Request request = send_to_nobody();
  static std::once_flag once;
  std::call_once(once, [request] {
    // This reference is kept for good, so that the handle can never come to mean another request.
    MPI_Request second = send_to_nobody();
    if (second != request) return void(PMPI_Request_free(&second));
    counted = !family->is_permanent(second);
    common.store(second, std::memory_order_release);
  });
  return request;
}

}  // namespace transom::host::pmpi
