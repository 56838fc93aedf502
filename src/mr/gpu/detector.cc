#include "mr/gpu/detector.h"

#include <dlfcn.h>

#include <mutex>

#include "os/engine_lock.h"

namespace transom::mr {
namespace {

std::mutex mutex;

/// The library that may be held. Guarded by the mutex.
std::string& claimed() {
  static auto& name = *new std::string;
  return name;
}

/// Changes whenever a library is loaded or unloaded, and is never zero.
std::uint64_t list_version() noexcept {
  std::uint64_t version = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* into) {
        *static_cast<std::uint64_t*>(into) = info->dlpi_adds + info->dlpi_subs;
        return 1;
      },
      &version);
  return version;
}

/// Keeps the library loaded for good, so that its entry stays valid. Returns null if the library has just
/// been closed.
link_map* hold(const std::string& name) noexcept {
  void* handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  link_map* entry = nullptr;
  return handle != nullptr && ::dlinfo(handle, RTLD_DI_LINKMAP, &entry) == 0 ? entry : nullptr;
}

}  // namespace

constinit link_map GpuDetector::endless{0, nullptr, nullptr, &endless, nullptr};

std::string GpuDetector::last_library() {
  std::string name;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* into) {
        *static_cast<std::string*>(into) = info->dlpi_name;
        return 0;
      },
      &name);
  return name;
}

void GpuDetector::claim_libraries_after(const std::string& earlier) {
  std::string name = last_library();
  if (name == earlier) return;
  const std::lock_guard lock(mutex);
  claimed() = std::move(name);
  version_seen.store(0, std::memory_order_relaxed);
}

bool GpuDetector::in_system_memory(const void* first, const void* second) noexcept {
  try {
    for (GpuDriver* loaded : drivers()) {
      if (loaded == nullptr) continue;
      if (first != nullptr && loaded->find(address_of(first))) return false;
      if (second != nullptr && second != first && loaded->find(address_of(second))) return false;
    }
    return true;
  } catch (...) {
    return false;
  }
}

std::optional<fabric::PciAddress> GpuDetector::current_gpu() noexcept {
  try {
    for (GpuDriver* loaded : drivers()) {
      if (const Gpu* gpu = loaded != nullptr ? loaded->current() : nullptr) return gpu->pci_address();
    }
    return std::nullopt;
  } catch (...) {
    return std::nullopt;
  }
}

GpuDetector::Drivers GpuDetector::look() {
  TRANSOM_ASSERT(engine_unlocked());
  const std::uint64_t version = list_version();
  if (version == version_seen.load(std::memory_order_acquire)) return known_drivers();

  const std::lock_guard lock(mutex);
  // In this order, a driver that is loaded meanwhile is either found, or follows the entry.
  link_map* entry = last_library() == claimed() ? hold(claimed()) : nullptr;
  for (std::size_t i = 0; i < kGpuVendors.size(); ++i) {
    if (GpuDriver* loaded = kGpuVendors[i].find()) found[i].store(loaded, std::memory_order_release);
  }
  const Drivers known = known_drivers();
  if (first_of(known) != nullptr) entry = &endless;
  if (entry != nullptr) last.store(entry, std::memory_order_release);
  version_seen.store(version, std::memory_order_release);
  return known;
}

}  // namespace transom::mr
