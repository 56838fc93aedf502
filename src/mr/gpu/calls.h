// Declares the table of a driver's functions, for the vendors' files. A driver is never linked or loaded: a
// process that has device memory has loaded it already.
#pragma once

#include "os/shared_library.h"

// A vendor's header may map a name to that of a later version, such as cuMemAlloc_v2.
#define TRANSOM_SYMBOL_TEXT(name) #name
#define TRANSOM_DECLARE_CALL(name) decltype(&::name) name = nullptr;
#define TRANSOM_BIND_CALL(name) \
  if (!library.bind(TRANSOM_SYMBOL_TEXT(name), name)) missing = #name;

/// Defines `struct Calls`, with a member for each function that `LIST` applies its argument to.
#define TRANSOM_DEFINE_CALLS(LIST)                                             \
  struct Calls {                                                               \
    void bind(const SharedLibrary& library) noexcept {LIST(TRANSOM_BIND_CALL)} \
                                                                               \
    LIST(TRANSOM_DECLARE_CALL) const char* missing = nullptr;                  \
  }
