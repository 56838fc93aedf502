#include "os/symbol_table.h"

#include <algorithm>
#include <cstring>

#include "base/bytes.h"

namespace transom {

/// Empty unless the file has all of it.
template <class T>
std::vector<T> SymbolTable::read(std::uint64_t offset, std::uint64_t bytes) {
  const std::streamoff length = file_.seekg(0, std::ios::end).tellg();
  if (length < 0 || !within(offset, bytes, length)) return {};
  std::vector<T> items(bytes / sizeof(T));
  file_.seekg(static_cast<std::streamoff>(offset));
  file_.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size() * sizeof(T)));
  if (!file_) items.clear();
  return items;
}

SymbolTable::SymbolTable(const Image& image) : image_(image), file_(image.file, std::ios::binary) {
  const auto header = read<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr));
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return;
  sections_ = read<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  const auto table = std::ranges::find(sections_, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections_.end() || table->sh_link >= sections_.size()) return;
  symbols_ = read<Elf64_Sym>(table->sh_offset, table->sh_size);
  names_ = read<char>(sections_[table->sh_link].sh_offset, sections_[table->sh_link].sh_size);
  names_.push_back('\0');
}

const Elf64_Sym* SymbolTable::find(std::string_view name) const noexcept {
  const auto found = std::ranges::find_if(symbols_, [&](const Elf64_Sym& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
           symbol.st_name < names_.size() && name == &names_[symbol.st_name];
  });
  return found != symbols_.end() ? &*found : nullptr;
}

void* SymbolTable::function(std::string_view name) {
  const Elf64_Sym* symbol = find(name);
  if (symbol == nullptr || symbol->st_shndx >= sections_.size() ||
      !image_.has_code(symbol->st_value, symbol->st_size)) {
    return nullptr;
  }
  const Elf64_Shdr& section = sections_[symbol->st_shndx];
  const auto code = read<char>(section.sh_offset + symbol->st_value - section.sh_addr, symbol->st_size);
  void* loaded = image_.pointer<void>(symbol->st_value);
  return !code.empty() && std::memcmp(loaded, code.data(), code.size()) == 0 ? loaded : nullptr;
}

}  // namespace transom
