// A stripped MPICH before 4.3 shows no hook in its progress loop, but over libfabric each turn reads a
// completion queue. This file finds that queue while MPICH starts. See docs/hosts.md.
#include <mutex>

#include "fabric/api/host_queue.h"
#include "host/pmpi/module.h"
#include "host/pmpi/mpich/progress.h"
#include "os/imports.h"
#include "os/shared_library.h"

namespace transom::host::pmpi {

/// The redirection is never undone: the dynamic linker may do that when it binds the import, and what is left
/// passes all later calls on.
void watch_for_queue() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (loaded_function<void()>("PMPIX_Async_start") != nullptr) return;
    if (const auto import = Import::find(reinterpret_cast<void*>(real.Test), "fi_fabric"))
      std::ignore = import->redirect(fabric::host_queue::catch_fabric(import->function()));
  });
}

bool enter_before_libfabric() {
  return fabric::host_queue::call_before_reads([] { poll_from_host(); });
}

}  // namespace transom::host::pmpi
