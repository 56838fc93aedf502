// MPICH's progress loop: running it, and being run by it.

#include <atomic>
#include <utility>

#include "base/log.h"
#include "host/pmpi/module.h"
#include "host/pmpi/mpich/imports.h"
#include "os/shared_library.h"

namespace transom::host::pmpi {
namespace {

std::atomic<bool> in_progress_loop{false};
/// MPI_Request_free runs the loop. To assist it would be to wait for the answer, at each operation of a
/// program that frees its requests.
[[gnu::tls_model("initial-exec")]] thread_local bool has_just_issued = false;

/// MPICH holds a lock here, so this must not call it, not even to finish a request.
bool poll_from_host() noexcept {
  if (!in_progress_loop.load(std::memory_order_acquire)) return false;
  if (!std::exchange(has_just_issued, false)) Process::current()->runtime.engine().poll_from_host();
  return true;
}

/// MPICH 4.3 and later have MPIX_Async_start.
bool enter_by_extension() {
  using Poll = int(void* thing);
  using Start = int(Poll * poll, void* state, int stream);
  constexpr int kGoesOn = 0;
  constexpr int kDone = 1;
  constexpr int kStreamNull = 0x3c000000;
  auto* start = loaded_function<Start>("PMPIX_Async_start");
  return start != nullptr &&
         start([](void*) { return poll_from_host() ? kGoesOn : kDone; }, nullptr, kStreamNull) == MPI_SUCCESS;
}

using WorkerProgress = unsigned(void* worker);
std::atomic<WorkerProgress*> ucx_progress{nullptr};

unsigned poll_then_ucx(void* worker) {
  poll_from_host();
  return ucx_progress.load(std::memory_order_acquire)(worker);
}

/// Earlier ones offer no hook, but over UCX each turn of the loop calls that library. The detour stays for
/// good, since another may have been laid over it.
bool enter_before_ucx() {
  if (ucx_progress != nullptr) return true;
  const auto import = Import::find(reinterpret_cast<void*>(real.Test), "ucp_worker_progress");
  if (!import) return false;
  drive_host();  // Binds it.
  ucx_progress = reinterpret_cast<WorkerProgress*>(import->function());
  if (import->redirect(reinterpret_cast<void*>(poll_then_ucx))) return true;
  ucx_progress = nullptr;
  return false;
}

}  // namespace

int start_request(MPI_Grequest_query_function* query, MPI_Grequest_free_function* free,
                  MPI_Grequest_cancel_function* cancel, void* token, MPI_Request* request) {
  has_just_issued = true;
  return PMPIX_Grequest_start(query, free, cancel, poll_request, wait_for_requests, token, request);
}

void drive_host() {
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
  const char* hook = enter_by_extension() ? "async" : enter_before_ucx() ? "ucx" : "none";
  log(LogLevel::info, "host_progress", Fields().add("hook", hook));
}

void leave_progress_loop() { in_progress_loop = false; }

}  // namespace transom::host::pmpi
