// Keeps Transom's exceptions away from AddressSanitizer's version of __cxa_throw. That version looks for the
// C++ library only when the process starts, and so ends a C or Fortran program at our first error. The
// linker's --wrap leads our own calls here, and nobody else's.

#include <dlfcn.h>

using Throw = void(void* exception, void* type, void (*destroy)(void*));

extern "C" Throw __real___cxa_throw;

extern "C" void __wrap___cxa_throw(void* exception, void* type, void (*destroy)(void*)) {
  // The next definition after this module's is among its own dependencies.
  static auto* const next = reinterpret_cast<Throw*>(::dlsym(RTLD_NEXT, "__cxa_throw"));
  (next != nullptr ? next : __real___cxa_throw)(exception, type, destroy);
}
