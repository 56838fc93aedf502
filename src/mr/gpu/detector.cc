#include "mr/gpu/detector.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>

#include "base/error.h"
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

bool GpuDetector::any() {
  search();
  return std::ranges::any_of(drivers, [](const auto& driver) { return driver.load() != nullptr; });
}

std::optional<Allocation> GpuDetector::ask_known_drivers(Address address) {
  for (const auto& entry : drivers) {
    GpuDriver* driver = entry.load(std::memory_order_acquire);
    if (auto allocation = driver != nullptr ? driver->find(address) : std::nullopt) return allocation;
  }
  return std::nullopt;
}

std::optional<Allocation> GpuDetector::find(Address address) {
  search();
  return ask_known_drivers(address);
}

bool GpuDetector::in_system_memory(const void* first, const void* second) noexcept {
  try {
    search();
    return (first == nullptr || !ask_known_drivers(address_of(first))) &&
           (second == nullptr || second == first || !ask_known_drivers(address_of(second)));
  } catch (...) {
    return false;
  }
}

std::optional<Extent> GpuDetector::extent_at(Address address) noexcept {
  for (const auto& entry : drivers) {
    GpuDriver* driver = entry.load(std::memory_order_acquire);
    if (auto extent = driver != nullptr ? driver->extent_at(address) : std::nullopt) return extent;
  }
  return std::nullopt;
}

Gpu& GpuDetector::gpu_of(const Extent& extent) {
  const std::optional<Allocation> allocation = ask_known_drivers(extent.begin);
  if (!allocation) fail(Errc::gpu, "GPU memory has been freed while an operation uses it");
  return *allocation->gpu;
}

std::vector<Gpu*> GpuDetector::gpus(fabric::Vendor vendor) {
  search();
  GpuDriver* driver = drivers[static_cast<std::size_t>(vendor)].load(std::memory_order_acquire);
  return driver != nullptr ? driver->gpus() : std::vector<Gpu*>();
}

std::vector<Gpu*> GpuDetector::gpus() noexcept {
  std::vector<Gpu*> all;
  for (const GpuVendor& vendor : gpu_vendors())
    std::ignore = capture_error([&] { std::ranges::copy(gpus(vendor.id), std::back_inserter(all)); });
  return all;
}

Gpu& GpuDetector::gpu_for(const MemoryRequest& request) {
  const GpuVendor& vendor = vendor_of(request.vendor);
  const auto refuse = [&](const auto&... reason) {
    return Error(Errc::gpu, concat(vendor.name_of(request.kind), " memory was asked for, but ", reason...));
  };
  if (!vendor.supported()) throw refuse(vendor.refusal());
  const std::vector<Gpu*> all = gpus(vendor.id);
  if (all.empty()) throw refuse(vendor.no_gpu);
  if (!request.number && (all.size() == 1 || request.kind == MemoryKind::pinned)) return *all.front();
  std::string numbers;
  for (Gpu* gpu : all) {
    if (gpu->number() == request.number) return *gpu;
    numbers += concat(numbers.empty() ? "" : ", ", gpu->number());
  }
  throw refuse("the info key transom_gpu must name a GPU that this thread can use: ", numbers);
}

void GpuDetector::search() {
  if (!has_successor(watched)) return;
  TRANSOM_ASSERT(engine_unlocked());
  const std::uint64_t version = list_version();
  if (version == version_seen.load(std::memory_order_acquire)) return;

  const std::lock_guard lock(mutex);
  // In this order, a driver that is loaded meanwhile is either found, or follows the entry.
  link_map* entry = last_library() == claimed() ? hold(claimed()) : nullptr;
  bool found = false;
  for (const GpuVendor& vendor : gpu_vendors()) {
    std::atomic<GpuDriver*>& driver = drivers[static_cast<std::size_t>(vendor.id)];
    if (driver.load(std::memory_order_relaxed) == nullptr) {
      const SharedLibrary library(vendor.library, RTLD_LAZY | RTLD_NOLOAD);
      if (!library.loaded()) continue;
      driver.store(vendor.supported() ? &vendor.open(library) : &open_refusing_driver(vendor.id, library),
                   std::memory_order_release);
    }
    found = true;
  }
  if (found || entry != nullptr) gate.store(found ? &endless : entry, std::memory_order_release);
  if (entry != nullptr) watched.store(entry, std::memory_order_release);
  version_seen.store(version, std::memory_order_release);
}

}  // namespace transom::mr
