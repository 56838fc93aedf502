#include "races/exchange/host_mpi.h"

#include <dlfcn.h>

#include <set>
#include <vector>

#include "host/shim/abi.h"
#include "os/imports.h"

namespace transom::races {

bool Abi::load() {
  void* library = ::dlopen(Image::at(next_symbol("PMPI_Comm_rank")).file, RTLD_LAZY | RTLD_NOLOAD);
  const char* found = library != nullptr ? transom_abi_of(library) : nullptr;
  if (found == nullptr) return false;
  const std::string_view name = found;
  const int column = name == "mpich" ? 0 : name == "openmpi" ? 1 : 2;
  const auto pick = [&](long mpich, long open_mpi, long standard) {
    return std::array{mpich, open_mpi, standard}[column];
  };
  const auto pick_handle = [&](Word mpich, const char* object, Word standard) {
    return column == 1   ? reinterpret_cast<Word>(::dlsym(RTLD_DEFAULT, object))
           : column == 0 ? mpich
                         : standard;
  };
  // As in host/abi/types.h.
  handle_bytes = pick(4, 8, 8);
  status_bytes = pick(20, 24, 32);
  source_offset = pick(8, 0, 0);
#define INTEGER(name, ...) name = static_cast<int>(pick(__VA_ARGS__));
#define AT_LEAST(name, ...)
#define POINTER(Type, name, ...) name = pick(__VA_ARGS__);
#define HANDLE(Type, name, mpich, object, standard) name = pick_handle(mpich, #object, standard);
#define DATATYPE(name, ...) HANDLE(, name, __VA_ARGS__)
#include "host/abi/constants.h"
#undef INTEGER
#undef AT_LEAST
#undef POINTER
#undef HANDLE
#undef DATATYPE
  return true;
}

Word Abi::handle_at(Word array, std::size_t index) const noexcept {
  Word value = 0;
  std::memcpy(&value, reinterpret_cast<const std::byte*>(array) + index * handle_bytes, handle_bytes);
  return value;
}

int Abi::source_in(const void* status) const noexcept {
  return transom::load<int>(static_cast<const std::byte*>(status) + source_offset);
}

int Abi::tag_in(const void* status) const noexcept {
  return transom::load<int>(static_cast<const std::byte*>(status) + source_offset + sizeof(int));
}

void* next_symbol(const char* name) {
  void* symbol = ::dlsym(RTLD_NEXT, name);
  if (symbol != nullptr) return symbol;
  // A library that was loaded privately, as Python does, is searched only by its handle.
  const std::uintptr_t own = Image::at(&abi).base;
  std::vector<std::string> files;
  Image::for_each([&](const Image& image) { files.emplace_back(image.file); });
  for (auto file = files.begin(); symbol == nullptr && file != files.end(); ++file) {
    void* handle = ::dlopen(file->c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    symbol = ::dlsym(handle, name);
    ::dlclose(handle);
    if (Image::at(symbol).base == own) symbol = nullptr;
  }
  ::dlerror();  // The program must not find the message of a failed lookup.
  return symbol;
}

void withdraw_missing_functions() {
  const auto for_each_weak = [](const std::function<void(std::string_view, const Import&)>& visit) {
    Image::for_each([&](const Image& image) {
      Import::for_each(image, [&](std::string_view name, const Import& import) {
        if (import.is_weak() && name.find("MPI") <= 1) visit(name, import);
      });
    });
  };
  // The lookups call the dynamic linker, so they come between two visits.
  std::set<std::string, std::less<>> missing;
  for_each_weak([&](std::string_view name, const Import& import) {
    if (import.function() != nullptr) missing.emplace(name);
  });
  std::erase_if(missing, [](const std::string& name) { return next_symbol(name.c_str()) != nullptr; });
  const Image own = Image::at(&abi);
  for_each_weak([&](std::string_view name, const Import& import) {
    if (missing.contains(name) && own.has_code(address_of(import.function()) - own.base, 1))
      std::ignore = import.redirect(nullptr);
  });
}

const RunList* runs_of(Word datatype, std::int64_t count) {
  static RunList list;
  const bool listed = count > 0 && call<"transom_list_runs">(datatype, count, &list) != 0;
  return listed && list.count != 0 ? &list : nullptr;
}

}  // namespace transom::races
