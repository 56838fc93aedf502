#pragma once

#include <sys/uio.h>

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "mr/arena.h"

namespace transom::mr {

/// A neighbour's block, mapped here for as long as this and the Neighbour live.
struct View {
  std::byte* data = nullptr;
  Mapping mapping;  ///< Only a large block has its own.
};

/// Another process of this node whose arena opens. Thread-safe.
class Neighbour {
 public:
  /// Null if the arena cannot be opened, as across PID or user namespaces.
  static std::unique_ptr<Neighbour> open(const ArenaName& name);

  /// Throws if the block cannot be mapped.
  View map(Place place);
  /// Maps whole pages of a large block.
  [[nodiscard]] Mapping map_pages(Place place) const;

  /// False once the process has ended, even if nobody has reaped it.
  [[nodiscard]] bool alive() const;

  /// Whether cross-memory attach reaches all of the neighbour's memory. The ptrace policy may forbid it.
  [[nodiscard]] bool attachable() const noexcept { return attachable_; }

  /// Copies between pieces of equal lengths, which it consumes. Throws if the kernel refuses.
  void write(std::span<iovec> here, std::span<iovec> there) const;
  void read(std::span<iovec> here, std::span<iovec> there) const;

 private:
  explicit Neighbour(const ArenaName& name) noexcept : name_(name) {}

  [[nodiscard]] std::string arena_path() const;
  [[nodiscard]] File open_arena(ArenaHeader& header) const;

  ArenaName name_;
  bool attachable_ = false;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Mapping> slabs_;
};

}  // namespace transom::mr
