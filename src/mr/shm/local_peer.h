// Reaches another process of the node: by mapping its arena, or by cross-memory attach.
#pragma once

#include <sys/uio.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "mr/shm/arena.h"

namespace transom::mr {

/// A local peer's block, mapped here for as long as this and the LocalPeer live.
struct View {
  std::byte* data = nullptr;
  Mapping mapping;  ///< Only a large block has its own.
};

/// Another process of this node whose arena opens. Thread-safe.
class LocalPeer {
 public:
  /// Null if the arena cannot be opened, as across PID or IPC namespaces. Throws if a limit of this process
  /// is in the way.
  static std::unique_ptr<LocalPeer> open(const ArenaName& name);

  /// Throws if the block cannot be mapped.
  View map(Place place);
  /// Maps whole pages of a large block.
  [[nodiscard]] Mapping map_pages(Place place) const;

  /// A descriptor of this process's for a file that the peer has open. Throws unless the kernel is Linux 5.6
  /// or later, and lets this process trace the peer.
  [[nodiscard]] File duplicate_file(int descriptor) const;

  /// False once the process has ended, even if nobody has reaped it. That does not show across PID
  /// namespaces.
  [[nodiscard]] bool alive() const;

  /// Whether cross-memory attach reaches the local peer. The ptrace policy may forbid it, at any time.
  [[nodiscard]] bool attachable() const noexcept { return attachable_.load(std::memory_order_relaxed); }

  /// These copy between pieces of equal lengths, which they consume. False if the kernel refuses any of it.
  [[nodiscard]] bool write(std::span<iovec> here, std::span<iovec> there) noexcept {
    return copy(::process_vm_writev, here, there);
  }
  [[nodiscard]] bool read(std::span<iovec> here, std::span<iovec> there) noexcept {
    return copy(::process_vm_readv, here, there);
  }

 private:
  explicit LocalPeer(const ArenaName& name) noexcept : name_(name) {}

  [[nodiscard]] File open_file() const;
  bool copy(decltype(&::process_vm_readv) call, std::span<iovec> here, std::span<iovec> there) noexcept;

  ArenaName name_;  ///< With the process id that holds here, or zero.
  std::atomic<bool> attachable_{false};
  Mapping first_slab_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Mapping> slabs_;
};

}  // namespace transom::mr
