#include "os/image.h"

#include <link.h>

#include <algorithm>

#include "base/bytes.h"

namespace transom {

Image Image::at(const void* address) noexcept {
  struct Search {
    std::uintptr_t address;
    Image found;
  } search{reinterpret_cast<std::uintptr_t>(address), {}};
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* state) {
        auto& [wanted, found] = *static_cast<Search*>(state);
        const char* file = *info->dlpi_name != '\0' ? info->dlpi_name : "/proc/self/exe";
        const Image image{file, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
        for (const Elf64_Phdr& segment : image.segments) {
          if (segment.p_type != PT_LOAD || wanted - image.base - segment.p_vaddr >= segment.p_memsz) continue;
          found = image;
          return 1;
        }
        return 0;
      },
      &search);
  return search.found;
}

const Elf64_Phdr* Image::segment(Elf64_Word type) const noexcept {
  const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
  return found != segments.end() ? &*found : nullptr;
}

bool Image::has_code(std::uint64_t offset, std::uint64_t bytes) const noexcept {
  return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_X)) == (PF_R | PF_X) &&
           within(offset - segment.p_vaddr, bytes, segment.p_filesz);
  });
}

}  // namespace transom
