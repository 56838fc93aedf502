#include "fabric/cache/monitor.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_ext.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "base/bytes.h"
#include "base/error.h"
#include "fabric/api/library.h"
#include "fabric/cache/pinning.h"
#include "fabric/cache/unmap_watch.h"
#include "os/environment.h"
#include "os/pages.h"
#include "os/shared_library.h"
#include "telemetry/counters.h"

namespace transom::fabric {
namespace {

std::atomic<UnmapWatch*> watch{nullptr};  ///< Null unless the lent monitor caches.
std::atomic<std::size_t> max_entry_bytes{0};

UnmapWatch::Range range_of(const void* base, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(base);
  return {begin, begin + bytes};
}

/// Once UCX has called ibv_fork_init, verbs keeps registered pages from forked children, and so splits their
/// mapping. A cached buffer is the program's again, and a kernel that supports UnmapWatch copies pinned pages
/// at a fork.
void allow_fork(const void* base, std::size_t bytes) {
  const std::uintptr_t skipped = reinterpret_cast<std::uintptr_t>(base) % page_bytes();
  ::madvise(pointer_to(address_of(base)) - skipped, skipped + bytes, MADV_DOFORK);
}

/// A range that the monitor refuses is registered all the same, for one use.
int subscribe(fid_mem_monitor* /*monitor*/, const void* base, std::size_t bytes) noexcept {
  bool watched = false;
  std::ignore = capture_error([&] {
    // Idle registrations must not take the locked memory that the host MPI and later windows need.
    if (watch == nullptr || bytes <= 1 || bytes > max_entry_bytes || half_of_limit_pinned()) return;
    allow_fork(base, bytes);
    watched = watch.load()->watch(range_of(base, bytes));
  });
  return watched ? 0 : -FI_ENOSYS;
}

bool valid(fid_mem_monitor* /*monitor*/, const void* base, std::size_t bytes) noexcept {
  const bool intact = watch.load()->intact(range_of(base, bytes));
  if (intact) counters.add(Counter::registration_hits);
  return intact;
}

fi_ops_mem_monitor operations{sizeof(fi_ops_mem_monitor),
                              [](fid_mem_monitor*) { return 0; },
                              [](fid_mem_monitor*) {},
                              subscribe,
                              [](fid_mem_monitor*, const void*, std::size_t) {},
                              valid};
/// Never taken back, since other users of libfabric in this process may come to rely on it.
fid_mem_monitor lent{{FI_CLASS_MEM_MONITOR, nullptr, nullptr}, &operations, nullptr};

/// Open MPI lends libfabric its own monitor, whatever the user has chosen.
bool is_open_mpi() { return loaded_function<void()>("opal_mem_hooks_register_release") != nullptr; }

Monitor lend_monitor() {
  const std::string chosen = environment_value("FI_MR_CACHE_MONITOR");
  const bool caches = chosen != "disabled" && environment_value("FI_MR_CACHE_MAX_COUNT") != "0";
  // These two patch nothing. libfabric's use of userfaultfd works on older kernels than ours.
  if (chosen == "kdreg2" || (chosen == "userfaultfd" && UnmapWatch::instance() == nullptr))
    return Monitor::named;
  fid* cache = nullptr;
  if (library().open == nullptr ||
      library().open(FI_VERSION(1, 13), "mr_cache", nullptr, 0, 0, &cache, nullptr) != 0 ||
      fi_import_fid(std::unique_ptr<fid, int (*)(fid*)>(cache, fi_close).get(), &lent.fid, 0) != 0) {
    return chosen == "userfaultfd" && !is_open_mpi() ? Monitor::named : Monitor::host;
  }
  if (caches) watch = UnmapWatch::instance();
  return watch != nullptr ? Monitor::userfaultfd : Monitor::none;
}

}  // namespace

const char* name_of(Monitor monitor) noexcept {
  constexpr std::array kNames{"none", "host", "named", "userfaultfd"};
  return kNames[static_cast<std::size_t>(monitor)];
}

Monitor install_monitor(std::size_t max_cached_bytes) {
  max_entry_bytes = max_cached_bytes;
  static const Monitor monitor = lend_monitor();
  return monitor;
}

bool report_unmapped() {
  return watch != nullptr && watch.load()->report([](UnmapWatch::Range lost) {
    evict(reinterpret_cast<const void*>(lost.begin), lost.end - lost.begin);
  });
}

void evict(const void* base, std::size_t bytes) {
  if (watch != nullptr) lent.import_ops->notify(&lent, base, bytes);
}

HookGuard::Code HookGuard::code() noexcept {
  const std::byte* function = nullptr;
  return SharedLibrary("libc.so.6", RTLD_LAZY | RTLD_NOLOAD).bind("munmap", function) ? load<Code>(function)
                                                                                      : Code{};
}

void HookGuard::check() const {
  // libfabric recognises Open MPI's patches and its own, and leaves them.
  if (code() == before_ || !SharedLibrary("libucm.so.0", RTLD_LAZY | RTLD_NOLOAD).loaded()) return;
  fail(Errc::setup, "the provider would take UCX's memory hooks; set FI_MR_CACHE_MONITOR=userfaultfd");
}

}  // namespace transom::fabric
