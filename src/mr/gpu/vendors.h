// The vendors of GPUs, and what this build can do with each.
#pragma once

#include <array>
#include <string_view>

#include "mr/gpu/driver.h"
#include "os/shared_library.h"

namespace transom::mr {

struct GpuVendor {
  /// False if Transom was built without the vendor's headers.
  [[nodiscard]] bool supported() const noexcept { return open != nullptr; }
  /// The error's text for that case.
  [[nodiscard]] std::string refusal() const;
  /// MPI's name for memory of that kind, which is not `system`: "cuda:device".
  [[nodiscard]] std::string name_of(MemoryKind kind) const;

  fabric::Vendor id;
  const char* name;          ///< As MPI's memory allocation kinds have it.
  const char* managed_name;  ///< The restrictor there of MemoryKind::managed.
  const char* library;
  const char* option;  ///< Of configure.
  const char* no_gpu;  ///< Why the driver offers no GPU, and the remedy.
  /// The process's one GpuDriver of this vendor.
  GpuDriver& (*open)(const SharedLibrary& library);
};

inline constexpr std::size_t kGpuVendors = 3;

/// In the order of fabric::Vendor.
const std::array<GpuVendor, kGpuVendors>& gpu_vendors() noexcept;

inline const GpuVendor& vendor_of(fabric::Vendor id) noexcept {
  return gpu_vendors()[static_cast<std::size_t>(id)];
}

/// Reads "system", or a name that GpuVendor::name_of gives.
std::optional<MemoryRequest> parse_memory_kind(std::string_view name);

/// Takes the place of a driver that is not supported. It throws where the CPU would crash on the vendor's
/// memory.
GpuDriver& open_refusing_driver(fabric::Vendor vendor, const SharedLibrary& library);

GpuDriver& open_cuda(const SharedLibrary& library);
GpuDriver& open_level_zero(const SharedLibrary& library);
GpuDriver& open_rocm(const SharedLibrary& library);

}  // namespace transom::mr
