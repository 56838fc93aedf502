#include "host/pmpi/mpich/progress.h"

#include <vector>

#include "base/log.h"
#include "host/pmpi/module.h"
#include "os/engine_lock.h"
#include "os/shared_library.h"

namespace transom::host::pmpi::mpich {
namespace {

/// MPICH 4.3 and later have MPIX_Async_start.
bool enter_by_extension() {
  if constexpr (!kHostPollsRequests) return false;  // Its handles are those of MPICH's own ABI.
  using Poll = int(void* thing);
  using Start = int(Poll * poll, void* state, int stream);
  constexpr int kGoesOn = 0;
  constexpr int kDone = 1;
  constexpr int kStreamNull = 0x3c000000;
  auto* start = loaded_function<Start>("PMPIX_Async_start");
  return start != nullptr &&
         start([](void*) { return poll_from_host() ? kGoesOn : kDone; }, nullptr, kStreamNull) == MPI_SUCCESS;
}

/// Returns the way's name.
const char* enter_by_best_way() {
  if (enter_by_extension()) return "async";
  if (enter_by_private_hook()) return "private";
  if (enter_before_libfabric()) return "libfabric";
  return enter_before_ucx() ? "ucx" : "none";
}

}  // namespace

std::string library_version() {
  std::vector<char> version(MPI_MAX_LIBRARY_VERSION_STRING);
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  return version.data();
}

int start_request(MPI_Grequest_query_function* query, MPI_Grequest_free_function* free,
                  MPI_Grequest_cancel_function* cancel, void* token, MPI_Request* request) {
  has_just_issued = true;
  if constexpr (!kHostPollsRequests) return PMPI_Grequest_start(query, free, cancel, token, request);
  using Start = int(decltype(query), decltype(free), decltype(cancel), decltype(&poll_request),
                    decltype(&wait_for_requests), void*, MPI_Request*);
  static auto* const start = loaded_function<Start>("PMPIX_Grequest_start");
  return start(query, free, cancel, poll_request, wait_for_requests, token, request);
}

void drive_host() {
  TRANSOM_ASSERT(engine_unlocked());
  // Testing a request that is not complete runs the progress loop, and leaves nothing behind.
  MPI_Request request = MPI_REQUEST_NULL;
  const auto query = [](void*, MPI_Status*) { return MPI_SUCCESS; };
  const auto release = [](void*) { return MPI_SUCCESS; };
  const auto cancel = [](void*, int) { return MPI_SUCCESS; };
  if (PMPI_Grequest_start(query, release, cancel, nullptr, &request) != MPI_SUCCESS) return;
  int done = 0;
  real.Test(&request, &done, MPI_STATUS_IGNORE);
  PMPI_Grequest_complete(request);
  PMPI_Request_free(&request);
}

void enter_progress_loop() {
  in_progress_loop = true;
  // While Intel MPI waits for a local peer, it spins for 20 to 60 microseconds between two turns of its
  // hooks.
  if (library_version().starts_with("Intel(R) MPI")) Process::current()->runtime.engine().expect_slow_host();
  log(LogLevel::info, "host_progress", Fields().add("hook", enter_by_best_way()));
}

}  // namespace transom::host::pmpi::mpich
