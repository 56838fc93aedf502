#include "fabric/library.h"

#include <dlfcn.h>

#include <array>
#include <csignal>

#include "base/error.h"

namespace transom::fabric {
namespace {

/// Puts the program's signal handlers back. A library that libfabric links on Debian takes these
/// over when it is loaded, and then writes files on a crash and hides the program's own report.
class KeptSignals {
 public:
  KeptSignals() noexcept {
    for (std::size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], nullptr, &saved_[i]);
  }
  KeptSignals(const KeptSignals&) = delete;
  KeptSignals& operator=(const KeptSignals&) = delete;
  ~KeptSignals() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], &saved_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals{SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM};
  std::array<struct sigaction, kSignals.size()> saved_{};
};

template <class Function>
void bind(void* handle, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(handle, name));
  if (function == nullptr) fail(Errc::setup, "libfabric has no ", name);
}

Library open_library() {
  const KeptSignals signals;
  void* handle = ::dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail(Errc::setup, "cannot load libfabric: ", ::dlerror());
  Library functions{};
  bind(handle, "fi_getinfo", functions.getinfo);
  bind(handle, "fi_dupinfo", functions.dupinfo);
  bind(handle, "fi_freeinfo", functions.freeinfo);
  bind(handle, "fi_fabric", functions.fabric);
  bind(handle, "fi_strerror", functions.strerror);
  return functions;
}

}  // namespace

const Library& library() {
  static const Library functions = open_library();
  return functions;
}

void check(long result, std::string_view call) {
  if (result >= 0) return;
  fail(result == -FI_ENOMEM ? Errc::no_memory : Errc::setup, call,
       " failed: ", library().strerror(static_cast<int>(-result)));
}

}  // namespace transom::fabric
