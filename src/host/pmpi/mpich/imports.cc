#include "host/pmpi/mpich/imports.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <span>

namespace transom::host::pmpi {
namespace {

template <class T>
T* at(std::uintptr_t address) noexcept {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF has only integers.
}

std::uintptr_t page_size() noexcept { return static_cast<std::uintptr_t>(::getpagesize()); }
std::uintptr_t page_of(std::uintptr_t address) noexcept { return address & -page_size(); }

struct Image {
  std::uintptr_t base = 0;
  std::span<const Elf64_Phdr> segments;

  [[nodiscard]] const Elf64_Phdr* segment(Elf64_Word type) const noexcept {
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type == type) return &segment;
    }
    return nullptr;
  }

  /// Of the dynamic section; zero if there is none.
  [[nodiscard]] std::uint64_t entry(Elf64_Sxword tag) const noexcept {
    const Elf64_Phdr* dynamic = segment(PT_DYNAMIC);
    if (dynamic == nullptr) return 0;
    for (const auto* entry = at<Elf64_Dyn>(base + dynamic->p_vaddr); entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  /// Not every dynamic linker relocates these entries.
  template <class T>
  [[nodiscard]] const T* table(Elf64_Sxword tag) const noexcept {
    const std::uint64_t address = entry(tag);
    return at<T>(address < base ? base + address : address);
  }

  /// The dynamic linker protects only the pages that end within the segment.
  [[nodiscard]] bool protects(std::uintptr_t address) const noexcept {
    const Elf64_Phdr* relro = segment(PT_GNU_RELRO);
    return relro != nullptr && address >= page_of(base + relro->p_vaddr) &&
           address < page_of(base + relro->p_vaddr + relro->p_memsz);
  }
};

Image image_at(const void* address) noexcept {
  struct Search {
    std::uintptr_t address;
    Image found;
  } search{reinterpret_cast<std::uintptr_t>(address), {}};
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* state) {
        auto& [wanted, found] = *static_cast<Search*>(state);
        const Image image{info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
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

}  // namespace

std::optional<Import> Import::find(const void* address, const char* name) noexcept {
  const Image image = image_at(address);
  const auto* symbols = image.table<Elf64_Sym>(DT_SYMTAB);
  const auto* names = image.table<char>(DT_STRTAB);
  // A library built with -fno-plt has its imports among the other relocations.
  for (const auto& [table, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
    const std::span relocations(image.table<Elf64_Rela>(table), image.entry(bytes) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : relocations) {
      if (std::strcmp(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name, name) != 0) continue;
      const std::uintptr_t slot = image.base + relocation.r_offset;
      return Import(at<void*>(slot), image.protects(slot));
    }
  }
  return std::nullopt;
}

bool Import::redirect(void* function) const noexcept {
  void* page = at<void>(page_of(reinterpret_cast<std::uintptr_t>(slot_)));
  if (read_only_ && ::mprotect(page, page_size(), PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(slot_, function, __ATOMIC_RELEASE);
  if (read_only_) ::mprotect(page, page_size(), PROT_READ);
  return true;
}

}  // namespace transom::host::pmpi
