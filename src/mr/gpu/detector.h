#pragma once

#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "mr/gpu/driver.h"

namespace transom::mr {

/// Knows which GPU drivers the process has loaded, which may change between any two calls. Thread-safe. A
/// search for drivers may wait for the dynamic linker, so the engine's lock must be free, except in
/// `possible` and in `driver` once that has returned a driver.
///
/// The detector watches the end of the dynamic linker's list of libraries, and searches only when the list
/// has grown. So a program without a driver pays two loads for each operation. A watched library must be kept
/// from being unloaded, which is never done to one of the program's own: while such a library is last, each
/// operation asks the dynamic linker whether the list has changed.
class GpuDetector {
 public:
  /// False if no address can be a GPU's.
  static bool possible() noexcept {
    return std::atomic_ref(last.load(std::memory_order_acquire)->l_next).load(std::memory_order_relaxed) !=
           nullptr;
  }

  /// The first loaded driver, in the order of kGpuVendors. Null if none is loaded.
  static GpuDriver* driver() {
    GpuDriver* known = first_of(known_drivers());
    return known != nullptr || !possible() ? known : first_of(look());
  }

  /// Null unless that vendor's driver is loaded.
  static GpuDriver* driver(fabric::Vendor vendor) {
    const auto index = static_cast<std::size_t>(vendor);
    GpuDriver* known = found[index].load(std::memory_order_acquire);
    return known != nullptr || !possible() ? known : look()[index];
  }

  /// Asks each loaded driver. Returns nothing for system memory.
  static std::optional<Allocation> find(Address address) {
    for (GpuDriver* loaded : drivers()) {
      if (loaded == nullptr) continue;
      if (auto allocation = loaded->find(address)) return allocation;
    }
    return std::nullopt;
  }

  /// The PCI address of the GPU on which the calling thread has its context. Nothing if it has no context.
  static std::optional<fabric::PciAddress> current_gpu() noexcept;

  /// False also if that cannot be told. Either address may be null.
  [[gnu::cold]] static bool in_system_memory(const void* first, const void* second) noexcept;

  static std::string last_library();
  /// Declares that the host MPI or Transom has loaded all libraries since `last_library` returned `earlier`,
  /// so that the last of them may be watched.
  static void claim_libraries_after(const std::string& earlier);

 private:
  /// By vendor; null where the driver is not loaded.
  using Drivers = std::array<GpuDriver*, kGpuVendors.size()>;

  static Drivers known_drivers() noexcept {
    Drivers known{};
    for (std::size_t i = 0; i < known.size(); ++i) known[i] = found[i].load(std::memory_order_acquire);
    return known;
  }

  /// While some vendor's driver is loaded and another's is not, each call asks the dynamic linker for news.
  static Drivers drivers() {
    const Drivers known = known_drivers();
    return std::ranges::count(known, nullptr) == 0 || !possible() ? known : look();
  }

  static GpuDriver* first_of(const Drivers& all) noexcept {
    for (GpuDriver* one : all) {
      if (one != nullptr) return one;
    }
    return nullptr;
  }

  static Drivers look();

  static link_map endless;  ///< Its own successor, so that `possible` is true.
  static inline std::atomic<link_map*> last{&endless};
  static inline std::atomic<std::uint64_t> version_seen{0};  ///< Of the list that `look` last searched.
  static inline std::array<std::atomic<GpuDriver*>, kGpuVendors.size()> found{};
};

}  // namespace transom::mr
