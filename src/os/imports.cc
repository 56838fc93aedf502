#include "os/imports.h"

#include <sys/mman.h>

#include <utility>

#include "base/bytes.h"
#include "os/image.h"
#include "os/pages.h"

namespace transom {
namespace {

std::uintptr_t page_of(std::uintptr_t address) noexcept { return address & -page_bytes(); }

/// Zero if the dynamic section has none.
std::uint64_t dynamic_entry(const Image& image, Elf64_Sxword tag) noexcept {
  const Elf64_Phdr* dynamic = image.segment(PT_DYNAMIC);
  if (dynamic == nullptr) return 0;
  for (const auto* entry = image.pointer<Elf64_Dyn>(dynamic->p_vaddr); entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

/// Not every dynamic linker relocates these entries.
template <class T>
const T* dynamic_table(const Image& image, Elf64_Sxword tag) noexcept {
  const std::uint64_t address = dynamic_entry(image, tag);
  return image.pointer<T>(address < image.base ? address : address - image.base);
}

/// The dynamic linker protects only the pages that end within the segment.
bool is_protected(const Image& image, std::uint64_t offset) noexcept {
  const Elf64_Phdr* relro = image.segment(PT_GNU_RELRO);
  return relro != nullptr && offset >= page_of(relro->p_vaddr) &&
         offset < page_of(relro->p_vaddr + relro->p_memsz);
}

}  // namespace

void Import::for_each(const Image& image, const std::function<void(std::string_view, const Import&)>& visit) {
  const auto* symbols = dynamic_table<Elf64_Sym>(image, DT_SYMTAB);
  const auto* names = dynamic_table<char>(image, DT_STRTAB);
  // A library built with -fno-plt has its imports among the other relocations.
  for (const auto& [table, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
    const std::span relocations(dynamic_table<Elf64_Rela>(image, table),
                                dynamic_entry(image, bytes) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : relocations) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_name == 0 || ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT) continue;
      visit(names + symbol.st_name,
            Import(image.pointer<void*>(relocation.r_offset), is_protected(image, relocation.r_offset),
                   ELF64_ST_BIND(symbol.st_info) == STB_WEAK));
    }
  }
}

std::optional<Import> Import::find(const void* address, const char* name) noexcept {
  std::optional<Import> found;
  for_each(Image::at(address), [&found, name](std::string_view imported, const Import& import) {
    if (!found && imported == name) found = import;
  });
  return found;
}

bool Import::redirect(void* function) const noexcept {
  void* page = pointer_to(static_cast<Address>(page_of(reinterpret_cast<std::uintptr_t>(slot_))));
  if (read_only_ && ::mprotect(page, page_bytes(), PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(slot_, function, __ATOMIC_RELEASE);
  if (read_only_) ::mprotect(page, page_bytes(), PROT_READ);
  return true;
}

}  // namespace transom
