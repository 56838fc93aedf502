// All that Transom needs from a GPU's driver. Each vendor has a file that implements these classes, and a row
// in vendors.cc.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "fabric/api/types.h"

namespace transom::mr {

class Gpu;
class LocalPeer;

enum class MemoryKind : std::uint8_t { system, pinned, device, managed };

/// The memory that a program wants for an allocated window.
struct MemoryRequest {
  MemoryKind kind = MemoryKind::system;
  fabric::Vendor vendor{};
  std::optional<int> number{};  ///< Unset if the program has named no GPU.
};

/// Frees or unmaps the memory when the last copy goes.
using GpuMemory = std::shared_ptr<std::byte>;

/// `height` rows of `width` bytes. Each side lies within one allocation, and its rows ascend.
struct Rows {
  /// `count` of the rows, from number `first` on.
  [[nodiscard]] Rows slice(std::uint64_t first, std::uint64_t count = 1) const noexcept {
    return {to + static_cast<Address>(first * to_pitch),
            to_pitch,
            from + static_cast<Address>(first * from_pitch),
            from_pitch,
            width,
            count};
  }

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

  /// Each side is memory that the queue's GPU reaches, or that it has allocated, and one is not system
  /// memory. Does not wait.
  virtual void copy(const Rows& rows) = 0;
  /// Lets running kernels see what a NIC has written to the GPU's memory, by the time that the queue is idle.
  virtual void flush_nic_writes() = 0;
  /// True once all copies have finished. A failure is thrown once, and ends them too.
  virtual bool idle() = 0;
};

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

/// Memory that a driver knows of. No copy may cross its ends.
struct Extent {
  Address begin;
  Address end;
  bool in_system_memory;
  fabric::Vendor vendor;
  const Gpu* owner = nullptr;  ///< The one GPU that reaches it. Null if all of the vendor's do.
};

/// What another process of the node needs to map an allocation.
struct IpcHandle {
  std::array<std::byte, 64> opaque;
  std::uint64_t bytes;
};

/// A range of device memory as a file, for the provider.
struct DmabufExport {
  fabric::Dmabuf dmabuf;
  std::shared_ptr<void> file;  ///< Keeps the descriptor open. Null if the driver does that.
};

/// A GPU, in a context through which its driver knows the program's memory. A Gpu is never destroyed. Any
/// thread may call its methods, and a failure throws Errc::gpu.
class Gpu {
 public:
  static Gpu& of(const fabric::Device& device) noexcept { return *static_cast<Gpu*>(device.gpu); }

  [[nodiscard]] virtual fabric::Device device() noexcept = 0;
  /// As users count the vendor's GPUs.
  [[nodiscard]] virtual int number() noexcept { return device().ordinal; }
  [[nodiscard]] virtual std::optional<fabric::PciAddress> pci_address() const noexcept = 0;
  /// False if nothing could flush a NIC's writes to its memory.
  [[nodiscard]] virtual bool takes_rdma() const noexcept { return true; }
  /// Runs `work` in whatever state of the thread a provider needs, to ask the driver about the GPU's memory.
  virtual void within(const std::function<void()>& work) { work(); }
  /// Nothing if the driver or the memory does not allow it.
  virtual std::optional<DmabufExport> export_dmabuf(Address begin, std::uint64_t bytes) = 0;

  // These may wait for running kernels, and so may the end of what they return.

  virtual std::unique_ptr<CopyQueue> open_queue() = 0;
  /// `kind` is not `system`, and `bytes` not zero.
  virtual GpuMemory allocate(MemoryKind kind, std::uint64_t bytes) = 0;
  /// Nothing if the allocation cannot have a handle.
  virtual std::optional<IpcHandle> handle_of(const Allocation& allocation) = 0;
  virtual GpuMemory map(const IpcHandle& handle, const LocalPeer& owner) = 0;

 protected:
  ~Gpu() = default;
};

/// One vendor's driver, which the process has loaded. Thread-safe. No method starts the driver, and until the
/// program has, the driver knows of no memory and no GPU.
class GpuDriver {
 public:
  /// Returns nothing for system memory, pinned or not. Needs the engine's lock free the first time that it
  /// meets an allocation.
  virtual std::optional<Allocation> find(Address address) = 0;
  /// Nothing for memory that the driver cannot copy. Does not wait.
  virtual std::optional<Extent> extent_at(Address address) noexcept = 0;
  /// The GPUs that the calling thread may mean: that of its context or, with a driver that gives threads
  /// none, all.
  virtual std::vector<Gpu*> gpus() = 0;

 protected:
  ~GpuDriver() = default;
};

}  // namespace transom::mr
