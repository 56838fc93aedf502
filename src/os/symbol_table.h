#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>
#include <vector>

#include "os/image.h"

namespace transom {

/// The functions of a loaded library or program, including those that it does not export, as the symbol table
/// in its file names them. Empty if the file is stripped or cannot be read. One thread at a time.
class SymbolTable {
 public:
  /// Of the one that holds `address`.
  explicit SymbolTable(const void* address) : SymbolTable(Image::at(address)) {}
  /// Of a file that is not loaded, for which `function` is always null.
  explicit SymbolTable(const std::filesystem::path& file) : SymbolTable(Image{file.c_str(), 0, {}}) {}

  [[nodiscard]] bool has(std::string_view name) const noexcept { return find(name) != nullptr; }
  /// Null also if the file has other code for the function than was loaded, as after an upgrade.
  [[nodiscard]] void* function(std::string_view name);

 private:
  explicit SymbolTable(const Image& image);

  template <class T>
  std::vector<T> read(std::uint64_t offset, std::uint64_t bytes);
  [[nodiscard]] const Elf64_Sym* find(std::string_view name) const noexcept;

  Image image_;
  std::ifstream file_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::vector<char> names_;
};

}  // namespace transom
