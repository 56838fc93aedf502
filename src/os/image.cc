#include "os/image.h"

#include <link.h>

#include <algorithm>

#include "base/bytes.h"

namespace transom {

void Image::for_each(const std::function<void(const Image&)>& visit) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* state) {
        const char* path = *info->dlpi_name != '\0' ? info->dlpi_name : "/proc/self/exe";
        (*static_cast<const std::function<void(const Image&)>*>(state))(
            {path, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}});
        return 0;
      },
      const_cast<std::function<void(const Image&)>*>(&visit));
}

std::uint64_t Image::loads() noexcept {
  std::uint64_t count = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* state) {
        *static_cast<std::uint64_t*>(state) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

Image Image::at(const void* address) noexcept {
  Image found;
  for_each([&found, address](const Image& image) {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - image.base;
    for (const Elf64_Phdr& segment : image.segments) {
      if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) found = image;
    }
  });
  return found;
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
