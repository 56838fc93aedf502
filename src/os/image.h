// A program or library as the dynamic linker has loaded it.
#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <span>

namespace transom {

struct Image {
  /// The one that holds `address`. It has no segments if there is none.
  static Image at(const void* address) noexcept;

  /// All that are loaded. Another thread's dlclose makes one invalid, so `visit` runs under the dynamic
  /// linker's lock, and must not call it.
  static void for_each(const std::function<void(const Image&)>& visit);
  /// Grows whenever a library is loaded.
  static std::uint64_t loads() noexcept;

  /// The first of that type, or null.
  [[nodiscard]] const Elf64_Phdr* segment(Elf64_Word type) const noexcept;
  /// True if the range, which counts from `base`, lies in a segment of code.
  [[nodiscard]] bool has_code(std::uint64_t offset, std::uint64_t bytes) const noexcept;

  template <class T>
  [[nodiscard]] T* pointer(std::uint64_t offset) const noexcept {
    return reinterpret_cast<T*>(base + offset);  // NOLINT(performance-no-int-to-ptr): ELF has only integers.
  }

  const char* file = "";
  std::uintptr_t base = 0;
  std::span<const Elf64_Phdr> segments;
};

}  // namespace transom
