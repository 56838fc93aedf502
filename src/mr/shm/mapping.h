// Owners of address space and of file descriptors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "os/pages.h"

namespace transom::mr {

/// Owns a range of address space.
class Mapping {
 public:
  Mapping() = default;
  /// Zeroed private memory. Throws if there is none.
  explicit Mapping(std::size_t bytes);
  /// A shared view of a file. Throws if the file cannot be mapped.
  Mapping(int file, std::uint64_t offset, std::size_t bytes);
  Mapping(Mapping&& other) noexcept : data_(std::exchange(other.data_, nullptr)), bytes_(other.bytes_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  /// Takes over what another call has mapped.
  static Mapping adopt(void* data, std::size_t bytes) noexcept;

  [[nodiscard]] std::byte* data() const noexcept { return data_; }

  /// Unmaps all but a range that starts at a page.
  [[nodiscard]] Mapping narrow(std::size_t offset, std::size_t bytes) && noexcept;
  /// Another view of the same file, which needs no descriptor. `offset` counts from this view's start, and
  /// that much address space must be free for a moment. Throws otherwise.
  [[nodiscard]] Mapping view_beyond(std::size_t offset, std::size_t bytes) const;

 private:
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

/// Owns a file descriptor; negative if there is none.
class File {
 public:
  explicit File(int descriptor) noexcept : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  /// None if the file is missing or forbidden. Throws if this process is out of descriptors.
  static File open_existing(const char* path);

  [[nodiscard]] int get() const noexcept { return descriptor_; }

 private:
  int descriptor_;
};

/// Throws for the `errno` of a call that maps memory.
[[noreturn]] void fail_to_map(std::size_t bytes);

}  // namespace transom::mr
