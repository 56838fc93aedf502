// A stripped MPICH before 4.3 shows no hook in its progress loop, but over UCX each turn calls
// ucp_worker_progress. This file redirects that import of MPICH's. See docs/hosts.md.
#include <atomic>

#include "host/pmpi/module.h"
#include "host/pmpi/mpich/progress.h"
#include "os/imports.h"

namespace transom::host::pmpi::mpich {
namespace {

using WorkerProgress = unsigned(void* worker);
std::atomic<WorkerProgress*> ucx_progress{nullptr};

unsigned poll_then_ucx(void* worker) {
  poll_from_host();
  return ucx_progress.load(std::memory_order_acquire)(worker);
}

}  // namespace

/// The redirection is never undone, since another library may have laid its own on top.
bool enter_before_ucx() {
  if (ucx_progress != nullptr) return true;
  const auto import = Import::find(reinterpret_cast<void*>(real.Test), "ucp_worker_progress");
  if (!import) return false;
  drive_host();  // Makes the dynamic linker bind the import.
  ucx_progress = reinterpret_cast<WorkerProgress*>(import->function());
  if (import->redirect(reinterpret_cast<void*>(poll_then_ucx))) return true;
  ucx_progress = nullptr;
  return false;
}

}  // namespace transom::host::pmpi::mpich
