// All that Transom needs from a GPU's driver. Each vendor has a file that implements these classes, and a row
// in kGpuVendors; see cuda.cc.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/bytes.h"
#include "fabric/api/types.h"

namespace transom::mr {

enum class MemoryKind : std::uint8_t { system, pinned, device, managed };

/// Frees or unmaps the memory when the last copy goes.
using GpuMemory = std::shared_ptr<std::byte>;

/// `height` rows of `width` bytes. Each side lies within one allocation, and its rows ascend.
struct Rows {
  Address to;
  std::uint64_t to_pitch;
  Address from;
  std::uint64_t from_pitch;
  std::uint64_t width;
  std::uint64_t height;
};

/// Copies that run in order, beside the program's kernels. One thread at a time.
class CopyQueue {
 public:
  virtual ~CopyQueue() = default;

  /// Either side may be the memory of any GPU, or system memory.
  virtual void copy(const Rows& rows) = 0;
  /// True once all copies have finished.
  virtual bool idle() = 0;
};

class Gpu;

/// Memory that the CPU must not touch: a GPU's own, or managed.
struct Allocation {
  Gpu* gpu;
  Address begin;
  Address end;
  bool managed;  ///< Managed memory moves, so no NIC or other process can be given it.

  [[nodiscard]] bool covers(Address first, Address after) const noexcept {
    return begin <= first && after <= end;
  }
};

/// Memory that the driver knows of. No copy may cross its ends.
struct Extent {
  Address begin;
  Address end;
  bool in_system_memory;
};

/// What another process of the node needs to map an allocation.
using IpcHandle = std::array<std::byte, 64>;

/// One of the program's contexts. A Gpu is never destroyed. Any thread may call its methods, and a failure
/// throws Errc::gpu. All but `device` may wait for running kernels, so never call them under the engine's
/// lock.
class Gpu {
 public:
  [[nodiscard]] virtual fabric::Device device() const noexcept = 0;
  [[nodiscard]] virtual fabric::PciAddress pci_address() const = 0;
  virtual std::unique_ptr<CopyQueue> open_queue() = 0;
  /// `kind` is not `system`, and `bytes` not zero.
  virtual GpuMemory allocate(MemoryKind kind, std::uint64_t bytes) = 0;
  /// Nothing if the allocation cannot have a handle.
  virtual std::optional<IpcHandle> handle_of(const Allocation& allocation) = 0;
  virtual GpuMemory map(const IpcHandle& handle) = 0;

 protected:
  ~Gpu() = default;
};

/// One vendor's driver, which the program has loaded. Thread-safe. No method starts the driver or creates a
/// context.
class GpuDriver {
 public:
  /// Returns nothing for system memory, pinned or not. Makes the program's later copies to the allocation
  /// finish before their calls return, and so may wait for a copy.
  virtual std::optional<Allocation> find(Address address) = 0;
  /// Nothing for ordinary memory. Neither waits nor needs a context.
  virtual std::optional<Extent> extent_at(Address address) noexcept = 0;
  /// Runs `work` with the device's context as the thread's own.
  virtual void within(const fabric::Device& device, const std::function<void()>& work) = 0;
  /// The calling thread's context, or null.
  virtual Gpu* current() = 0;

 protected:
  ~GpuDriver() = default;
};

// cuda.cc, or cuda_absent.cc in a build without the CUDA Toolkit.
inline constexpr const char* kCudaLibrary = "libcuda.so.1";
GpuDriver* find_cuda();
bool cuda_supported() noexcept;

/// What a vendor's file offers.
struct GpuVendor {
  fabric::Vendor vendor;
  GpuDriver* (*find)();          ///< Returns null unless the process has loaded the vendor's driver.
  bool (*supported)() noexcept;  ///< See `supports`.
};

/// In the order of fabric::Vendor.
inline constexpr std::array kGpuVendors{GpuVendor{fabric::Vendor::cuda, find_cuda, cuda_supported}};

/// False if Transom was built without the vendor's toolkit. Its GpuDriver then only refuses device memory.
inline bool supports(fabric::Vendor vendor) noexcept {
  return kGpuVendors[static_cast<std::size_t>(vendor)].supported();
}

}  // namespace transom::mr
