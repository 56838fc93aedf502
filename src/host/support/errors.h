// The border between MPI's error codes and Transom's exceptions.
#pragma once

#include <mpi.h>

#include "base/call_site.h"
#include "base/error.h"
#include "osc/window.h"

namespace transom::host {

/// Throws if the host MPI's `call` did not succeed.
void check(int result, const char* call);

/// False for what cannot be a handle of the same kind as `null`, or is `null` itself. Given such a value, the
/// host MPI would raise the error on a communicator, not on the window.
template <class MpiHandle>
bool plausible(MpiHandle handle, MpiHandle null) noexcept {
  if constexpr (std::is_pointer_v<MpiHandle>) {
    return handle != null && handle != nullptr;
  } else if constexpr (std::is_enum_v<MpiHandle>) {
    return handle > null;  // The standard's ABI.
  } else {
    constexpr unsigned kKindBits = 0x3c000000;  // MPICH's ABI.
    constexpr unsigned kValidBits = 0xc0000000;
    return (handle & kKindBits) == (null & kKindBits) && (handle & kValidBits) != 0;
  }
}

/// The copy callback of an attribute that a duplicate does not inherit. Each ABI has its own way to name
/// MPI's.
template <class MpiHandle>
int copy_nothing(MpiHandle /*object*/, int /*keyval*/, void* /*state*/, void* /*value*/, void* /*copy*/,
                 int* copied) {
  *copied = 0;
  return MPI_SUCCESS;
}

/// An output argument, which must not be null.
template <class Value>
Value& output(Value* pointer) {
  if (pointer == nullptr) [[unlikely]]
    fail(Errc::argument, "an output argument is null");
  return *pointer;
}

/// The standard's class for misuse, and one of Transom's own codes for a failure.
int mpi_code(Errc code) noexcept;

/// Logs an error of the calling thread's, with the places in the program. The engine's lock must be free.
/// `runtime` is null while there is no window.
void report(const Error& error, const Fields& context, osc::Runtime* runtime);

/// Logs the exception being handled, and returns its MPI code.
int report_exception(const osc::Window* window) noexcept;

/// The border at which exceptions become MPI codes. `window` is null while there is none.
template <class Body>
int guarded(const char* call, const osc::Window* window, const Body& body) noexcept {
  current_call = {call};
  try {
    body();
    return MPI_SUCCESS;
  } catch (...) {
    return report_exception(window);
  }
}

}  // namespace transom::host
