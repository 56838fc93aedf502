// The host MPI, whatever its ABI. A handle is a Word here, and constants are looked up when MPI starts.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>

#include "datatype/run_list.h"
#include "races/watch/words.h"

namespace transom::races {

/// Room for a handle that MPI writes, in any ABI. They are all little-endian.
using HandleSlot = Word;
/// Likewise for a status.
using StatusSlot = std::array<Word, 4>;

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
struct Abi {
  /// False if the ABI is not known.
  bool load();

  /// An argument in a register has more bits than MPICH's handles.
  [[nodiscard]] Word handle(Word argument) const noexcept {
    return handle_bytes == sizeof(Word) ? argument : static_cast<std::uint32_t>(argument);
  }
  /// An element of an array of the program's.
  [[nodiscard]] Word handle_at(Word array, std::size_t index = 0) const noexcept;
  [[nodiscard]] int source_in(const void* status) const noexcept;
  [[nodiscard]] int tag_in(const void* status) const noexcept;

  std::size_t handle_bytes = 0;
  std::size_t status_bytes = 0;
  std::size_t source_offset = 0;

#define INTEGER(name, ...) int name = 0;
#define AT_LEAST(name, ...)
#define POINTER(Type, name, ...) Word name = 0;
#define HANDLE(Type, name, ...) Word name = 0;
#define DATATYPE(name, ...) Word name = 0;
#include "host/abi/constants.h"
#undef INTEGER
#undef AT_LEAST
#undef POINTER
#undef HANDLE
#undef DATATYPE
};
// NOLINTEND(readability-identifier-naming)

inline constinit Abi abi;

/// The definition that would be used without this library; null if there is none.
void* next_symbol(const char* name);

/// This library has entry points for calls of MPI 4, and mpi4py takes a weak reference that is not null for
/// the host's. Makes those null that the host lacks, in all that is loaded by now.
void withdraw_missing_functions();

template <std::size_t kLength>
struct FunctionName {
  constexpr FunctionName(const char (&name)[kLength]) { std::copy_n(name, kLength, text.begin()); }  // NOLINT
  std::array<char, kLength> text{};
};

template <FunctionName kName>
void* function_named() {
  static void* const function = next_symbol(kName.text.data());
  return function;
}

/// Calls Transom or the host MPI. Each argument must have the width that MPI gives it, or be a Word.
template <FunctionName kName, class... Arguments>
int call(Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(function_named<kName>())(arguments...);
}

inline bool has_finished(HandleSlot& request) {
  int done = 0;
  call<"PMPI_Test">(&request, &done, abi.MPI_STATUS_IGNORE);
  return done != 0;
}

/// Asks Transom for the bytes of a buffer. Null if there are none, or the datatype is not valid. The next
/// call overwrites the list. Needs the checker's lock.
const RunList* runs_of(Word datatype, std::int64_t count);

/// The checker's one lock. A thread lets go of it whenever it waits for another rank's program.
inline constinit std::mutex checker_mutex;

class Unlocked {
 public:
  Unlocked() noexcept { checker_mutex.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { checker_mutex.lock(); }
};

}  // namespace transom::races
