// The memory monitor of libfabric's registration cache.
//
// Left to itself, libfabric patches munmap and its like when a NIC's domain opens, on top of UCX's patches,
// whose cache then goes stale. Transom lends libfabric a monitor that patches nothing, through fi_import_fid.
// If the host MPI's own use of libfabric has a monitor running already, that one serves Transom too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace transom::fabric {

/// Who tells the cache that memory has gone.
enum class Monitor : std::uint8_t {
  none,  ///< Nothing is cached.
  /// The host MPI's, which most likely patches the C library, and then misses pages that mremap moves on top.
  host,
  named,  ///< One of libfabric's that ask the kernel, which the user has chosen.
  userfaultfd,
};

const char* name_of(Monitor monitor) noexcept;

/// Must come before a domain opens whose provider pins memory. Buffers over `max_cached_bytes` are not
/// cached.
Monitor install_monitor(std::size_t max_cached_bytes);

/// Has the cache drop what has been unmapped. False if nothing was.
bool report_unmapped();

/// Has the cache drop the range, which it deregisters once no region uses it.
void evict(const void* base, std::size_t bytes);

/// Notices if the host MPI's patch of munmap is overwritten. A provider that is a library of its own has its
/// own copy of the monitors, and knows nothing of the one that was lent.
class HookGuard {
 public:
  HookGuard() noexcept : before_(code()) {}

  /// Throws if the patch has been overwritten. Closing the domain then restores the host MPI's.
  void check() const;

 private:
  using Code = std::array<std::byte, 16>;
  static Code code() noexcept;

  const Code before_;
};

}  // namespace transom::fabric
