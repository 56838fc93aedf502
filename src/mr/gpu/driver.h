// All that Transom needs from a GPU's driver. A vendor's file implements it; see cuda.cc.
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

  /// Either side may be the memory of any GPU, or the host's.
  virtual void copy(const Rows& rows) = 0;
  /// True once all have finished.
  virtual bool idle() = 0;
};

class Gpu;

/// Memory that the CPU must not touch: a GPU's own, or managed.
struct Allocation {
  Gpu* gpu;
  Address begin;
  Address end;
  bool managed;  ///< It moves, so neither a NIC nor another process can be given it.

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

/// One of the program's contexts. It is never destroyed. Any thread may call it, and a failure throws
/// Errc::gpu. All but `device` may wait for running kernels, so never call them under the engine's lock.
class Gpu {
 public:
  [[nodiscard]] virtual fabric::Device device() const noexcept = 0;
  [[nodiscard]] virtual fabric::PciAddress pci_address() const = 0;
  virtual std::unique_ptr<CopyQueue> open_queue() = 0;
  /// `kind` is not `system`, and `bytes` not zero.
  virtual GpuMemory allocate(MemoryKind kind, std::uint64_t bytes) = 0;
  /// Nothing if it cannot have one.
  virtual std::optional<IpcHandle> handle_of(const Allocation& allocation) = 0;
  virtual GpuMemory map(const IpcHandle& handle) = 0;

 protected:
  ~Gpu() = default;
};

/// Thread-safe. It neither starts the driver nor creates a context.
class GpuDriver {
 public:
  /// Nothing for the host's memory, pinned or not. From then on, a copy of the program's to that memory
  /// has finished when its call returns, so it may wait for one.
  virtual std::optional<Allocation> find(Address address) = 0;
  /// Nothing for ordinary memory. It neither waits nor needs a context.
  virtual std::optional<Extent> extent_at(Address address) noexcept = 0;
  /// Runs `work` with the device's context as the thread's own.
  virtual void within(const fabric::Device& device, const std::function<void()>& work) = 0;
  /// The calling thread's context, or null.
  virtual Gpu* current() = 0;

 protected:
  ~GpuDriver() = default;
};

/// Null unless the process has loaded that driver.
GpuDriver* find_cuda();
/// False in a build without CUDA, whose driver only refuses device memory.
bool built_with_cuda() noexcept;

inline constexpr const char* kCudaLibrary = "libcuda.so.1";

}  // namespace transom::mr
