#pragma once

#include <dlfcn.h>

namespace transom {

/// A library that is found at run time, since linking it would displace the copy that the host MPI
/// ships. The library is never closed.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name, int flags = RTLD_NOW) noexcept : handle_(::dlopen(name, flags)) {}

  [[nodiscard]] bool loaded() const noexcept { return handle_ != nullptr; }

  /// False if the library or the function is missing.
  template <class Function>
  bool bind(const char* name, Function*& function) const noexcept {
    function = loaded() ? reinterpret_cast<Function*>(::dlsym(handle_, name)) : nullptr;
    return function != nullptr;
  }

 private:
  void* handle_;
};

/// A function that the process may have loaded, such as an extension of the host MPI's; otherwise null.
template <class Function>
Function* loaded_function(const char* name) noexcept {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

}  // namespace transom
