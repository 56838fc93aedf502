#include "fabric/api/library.h"

#include <array>
#include <csignal>

#include "base/error.h"
#include "os/limits.h"
#include "os/shared_library.h"

namespace transom::fabric {
namespace {

constexpr const char* kLibraryName = "libfabric.so.1";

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

Library open_library() {
  const KeptSignals signals;
  const SharedLibrary fabric(kLibraryName);
  Library functions{};
  if (!fabric.bind("fi_version", functions.version) || !fabric.bind("fi_getinfo", functions.getinfo) ||
      !fabric.bind("fi_dupinfo", functions.dupinfo) || !fabric.bind("fi_freeinfo", functions.freeinfo) ||
      !fabric.bind("fi_fabric", functions.fabric) || !fabric.bind("fi_strerror", functions.strerror) ||
      !fabric.bind("fi_param_get", functions.param_get)) {
    fail(Errc::setup, "cannot load libfabric: ", ::dlerror());
  }
  fabric.bind("fi_open", functions.open);
  return functions;
}

}  // namespace

const Library& library() {
  static const Library functions = open_library();
  return functions;
}

bool library_is_loaded() noexcept { return SharedLibrary(kLibraryName, RTLD_LAZY | RTLD_NOLOAD).loaded(); }

void Library::start() const {
  const KeptSignals signals;
  // Any request would do, but this one fails before a provider has looked for its devices.
  fi_info* list = nullptr;
  getinfo(FI_VERSION(0xffff, 0), nullptr, nullptr, 0, nullptr, &list);
}

std::string error_text(int error) { return library().strerror(error); }

std::string limit_behind(int error) { return error == EMFILE || error == ENFILE ? shortage_text(error) : ""; }

void check(long result, std::string_view call, std::string_view remedy) {
  if (result >= 0) return;
  const auto error = static_cast<int>(-result);
  const std::string limit = limit_behind(error);
  if (!limit.empty()) fail(Errc::setup, call, " failed: ", limit);
  fail(error == FI_ENOMEM ? Errc::no_memory : Errc::setup, call, " failed: ", error_text(error),
       remedy.empty() ? "" : "; ", remedy);
}

}  // namespace transom::fabric
