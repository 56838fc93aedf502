#include "fabric/library.h"

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/shared_library.h"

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

Library open_library() {
  const KeptSignals signals;
  const SharedLibrary fabric("libfabric.so.1");
  Library functions{};
  if (!fabric.bind("fi_version", functions.version) || !fabric.bind("fi_getinfo", functions.getinfo) ||
      !fabric.bind("fi_dupinfo", functions.dupinfo) || !fabric.bind("fi_freeinfo", functions.freeinfo) ||
      !fabric.bind("fi_fabric", functions.fabric) || !fabric.bind("fi_strerror", functions.strerror)) {
    fail(Errc::setup, "cannot load libfabric: ", ::dlerror());
  }
  return functions;
}

}  // namespace

const Library& library() {
  static const Library functions = open_library();
  return functions;
}

std::string error_text(int error) { return library().strerror(error); }

void check(long result, std::string_view call) {
  if (result >= 0) return;
  fail(result == -FI_ENOMEM ? Errc::no_memory : Errc::setup, call,
       " failed: ", error_text(static_cast<int>(-result)));
}

}  // namespace transom::fabric
