#include "races/traps/callers.h"

#include <fnmatch.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <algorithm>

#include "os/image.h"
#include "os/shared_library.h"

namespace transom::races {
namespace {

constinit Image main_program;

struct Walk {
  Touch::Frames frames;
  std::size_t count;  ///< Zero while the frames are the handler's.
};

_Unwind_Reason_Code add_caller(_Unwind_Context* frame, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  int interrupted = 0;
  const std::uintptr_t address = ::_Unwind_GetIPInfo(frame, &interrupted);
  if (walk.count == 0) {
    walk.count = interrupted != 0 ? 1 : 0;
    return _URC_NO_REASON;
  }
  walk.frames[walk.count++] = address;
  const bool done = walk.count == walk.frames.size() || main_program.has_code(address - main_program.base, 1);
  return done ? _URC_END_OF_STACK : _URC_NO_REASON;
}

constinit Image unwinder;

}  // namespace

void prepare_callers() {
  main_program = Image::at(reinterpret_cast<void*>(::getauxval(AT_ENTRY)));
  unwinder = Image::at(reinterpret_cast<void*>(::_Unwind_Backtrace));
  callers_of(0);  // The unwinder's first call is not safe in a handler.
}

Touch::Frames callers_of(Address instruction) noexcept {
  Walk walk{{static_cast<std::uintptr_t>(instruction) + 1}, 0};
  // The unwinder may hold a lock of its own where it has been interrupted.
  if (!main_program.has_code(instruction - main_program.base, 1) &&
      !unwinder.has_code(instruction - unwinder.base, 1))
    ::_Unwind_Backtrace(add_caller, &walk);
  return walk.frames;
}

bool is_mpis_own(const Touch::Frames& frames) {
  constexpr const char* kLibraries =
      "*/"
      "@(libtransom*|interposer-*|mca_*|libmpi?(ch|_abi|_ibm|_cray).*|libopen-pal*|libfabric*|libuc[mpst].*)";
  return std::ranges::any_of(frames, [](std::uintptr_t frame) {
    return frame != 0 &&
           ::fnmatch(kLibraries, Image::at(reinterpret_cast<void*>(frame)).file, FNM_EXTMATCH) == 0;
  });
}

bool is_copying(std::uintptr_t instruction) noexcept {
  const auto function_of = [](std::uintptr_t address) {
    return ::_Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address + 1));
  };
  static const void* const copier = [&] {
    void* function = nullptr;
    SharedLibrary("libc.so.6", RTLD_LAZY | RTLD_NOLOAD).bind("memmove", function);
    return function_of(reinterpret_cast<std::uintptr_t>(function));
  }();
  return copier != nullptr && function_of(instruction) == copier;
}

}  // namespace transom::races
