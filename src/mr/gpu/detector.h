#pragma once

#include <link.h>

#include <atomic>
#include <string>

#include "mr/gpu/driver.h"

namespace transom::mr {

/// Knows whether the process has loaded a GPU's driver, which it may do between any two calls.
/// Thread-safe.
///
/// It watches the end of the dynamic linker's list of libraries, and looks for a driver only when
/// that has grown. So a program without one pays two loads for each operation. To be watched, the last
/// library must be kept from being unloaded, which is not done to one of the program's own: while such a one
/// is last, each operation asks the dynamic linker whether the list has changed.
class GpuDetector {
 public:
  /// False if no address can be a GPU's.
  static bool possible() noexcept {
    return std::atomic_ref(last.load(std::memory_order_acquire)->l_next).load(std::memory_order_relaxed) !=
           nullptr;
  }

  /// Null unless one is loaded. Never call it under the engine's lock before it has given one: it
  /// may wait for the dynamic linker.
  static GpuDriver* driver() {
    GpuDriver* known = found.load(std::memory_order_acquire);
    return known != nullptr || !possible() ? known : look();
  }

  /// Nothing for the host's memory.
  static std::optional<Allocation> find(Address address) {
    GpuDriver* loaded = driver();
    return loaded != nullptr ? loaded->find(address) : std::nullopt;
  }

  /// Where the GPU of the thread's context is. Nothing if it has no context.
  static std::optional<fabric::PciAddress> current_gpu() noexcept;

  /// False also if that cannot be told. Either may be null.
  [[gnu::cold]] static bool in_system_memory(const void* first, const void* second) noexcept;

  static std::string last_library();
  /// Says that the host or Transom has loaded whatever has come since `last_library` gave `earlier`.
  static void claim_libraries_after(const std::string& earlier);

 private:
  static GpuDriver* look();

  static link_map endless;  ///< It follows itself.
  static inline std::atomic<link_map*> last{&endless};
  static inline std::atomic<std::uint64_t> version_seen{0};  ///< Of a list that had no driver.
  static inline std::atomic<GpuDriver*> found{nullptr};
};

}  // namespace transom::mr
