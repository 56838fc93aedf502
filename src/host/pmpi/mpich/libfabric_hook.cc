// A stripped MPICH before 4.3 shows no hook in its progress loop, but over libfabric each turn reads a
// completion queue. This file finds that queue while MPICH starts. See docs/hosts.md.
#include <mutex>

#include "fabric/api/host_queue.h"
#include "host/pmpi/module.h"
#include "host/pmpi/mpich/progress.h"
#include "os/image.h"
#include "os/imports.h"
#include "os/shared_library.h"

namespace transom::host::pmpi::mpich {

/// The redirection is never undone, since another library may have laid its own on top.
void watch_for_queue() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (loaded_function<void()>("PMPIX_Async_start") != nullptr) return;
    const auto* library = reinterpret_cast<const void*>(real.Test);
    const auto import = Import::find(library, "fi_fabric");
    if (!import) return;
    // An import that is not bound yet leads to a stub, which only its own library can call.
    const bool bound = Image::at(import->function()).base != Image::at(library).base;
    if (void* original =
            bound ? import->function() : reinterpret_cast<void*>(loaded_function<void()>("fi_fabric")))
      std::ignore = import->redirect(fabric::host_queue::catch_fabric(original));
  });
}

bool enter_before_libfabric() {
  return fabric::host_queue::call_before_reads([] { poll_from_host(); });
}

}  // namespace transom::host::pmpi::mpich
