#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace transom::mr {

/// Owns a range of address space.
class Mapping {
 public:
  Mapping() = default;
  /// Zeroed private memory. Throws if there is none.
  explicit Mapping(std::size_t bytes);
  /// A shared view of a file. Throws if it cannot be mapped.
  Mapping(int file, std::uint64_t offset, std::size_t bytes);
  Mapping(Mapping&& other) noexcept : data_(std::exchange(other.data_, nullptr)), bytes_(other.bytes_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }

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

  [[nodiscard]] int get() const noexcept { return descriptor_; }

 private:
  int descriptor_;
};

std::size_t page_bytes() noexcept;

}  // namespace transom::mr
