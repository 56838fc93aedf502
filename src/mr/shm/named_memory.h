#pragma once

#include <cstdint>

#include "mr/shm/mapping.h"

namespace transom::mr {

/// A file in /dev/shm, for processes that have nothing else in common, as in containers of their own. The
/// name lasts as long as this object, and the memory as long as anyone has it mapped.
class NamedMemory {
 public:
  /// Makes an empty file, or throws.
  NamedMemory();
  NamedMemory(const NamedMemory&) = delete;
  NamedMemory& operator=(const NamedMemory&) = delete;
  ~NamedMemory();

  /// Random.
  [[nodiscard]] std::uint64_t name() const noexcept { return name_; }

  /// Throws if there is no room.
  void resize(std::uint64_t bytes);
  /// The same, but takes the pages at once.
  void reserve(std::uint64_t bytes);

  /// True if this process finds the file, and may open it. Throws if descriptors have run out.
  static bool visible(std::uint64_t name);
  /// May come before `resize`. Throws if the file cannot be mapped.
  static Mapping map(std::uint64_t name, std::uint64_t bytes);

 private:
  const std::uint64_t name_;
  const File file_;
};

}  // namespace transom::mr
