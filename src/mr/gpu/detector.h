#pragma once

#include <link.h>

#include <array>
#include <atomic>
#include <string>

#include "mr/gpu/vendors.h"

namespace transom::mr {

/// Knows which GPU drivers the process has loaded, which may change between any two calls. Thread-safe. A
/// search for drivers may wait for the dynamic linker, so the engine's lock must be free, except where noted.
///
/// The detector watches the end of the dynamic linker's list of libraries, and searches only when the list
/// has grown. So a program without a driver pays two loads for each operation. A watched library must be kept
/// from being unloaded, which is never done to one of the program's own: while such a library is last, each
/// operation asks the dynamic linker whether the list has changed.
class GpuDetector {
 public:
  /// False if no address can be a GPU's. Does not search.
  static bool possible() noexcept { return has_successor(gate); }
  /// True if any driver is loaded.
  static bool any();

  /// Returns nothing for system memory.
  static std::optional<Allocation> find(Address address);
  /// False also if that cannot be told. Either address may be null.
  [[gnu::cold]] static bool in_system_memory(const void* first, const void* second) noexcept;

  // These two are for memory that `find` has been asked about, and do not search.
  static std::optional<Extent> extent_at(Address address) noexcept;
  /// The extent is not system memory.
  static Gpu& gpu_of(const Extent& extent);

  /// As GpuDriver::gpus, for one vendor. Empty unless its driver is loaded.
  static std::vector<Gpu*> gpus(fabric::Vendor vendor);
  /// The same for all vendors. A driver that fails has none.
  static std::vector<Gpu*> gpus() noexcept;
  /// The GPU on which to allocate. Throws if there is none, or the request leaves a choice.
  static Gpu& gpu_for(const MemoryRequest& request);

  static std::string last_library();
  /// Declares that the host MPI or Transom has loaded all libraries since `last_library` returned `earlier`,
  /// so that the last of them may be watched.
  static void claim_libraries_after(const std::string& earlier);

 private:
  static bool has_successor(const std::atomic<link_map*>& entry) noexcept {
    return std::atomic_ref(entry.load(std::memory_order_acquire)->l_next).load(std::memory_order_relaxed) !=
           nullptr;
  }

  static std::optional<Allocation> ask_known_drivers(Address address);
  static void search();

  static link_map endless;  ///< Its own successor.
  static inline std::atomic<link_map*> watched{&endless};
  static inline std::atomic<link_map*> gate{
      &endless};  ///< `watched` until a driver is found, then `endless`.
  static inline std::atomic<std::uint64_t> version_seen{0};  ///< Of the list that was last searched.
  /// By vendor; null where the driver is not loaded.
  static inline std::array<std::atomic<GpuDriver*>, kGpuVendors> drivers{};
};

}  // namespace transom::mr
