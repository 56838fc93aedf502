#include "host/support/pmix.h"

#include <pmix.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <span>

#include "base/bytes.h"
#include "base/launcher.h"
#include "os/shared_library.h"

namespace transom::host {
namespace {

/// PMIx is found at run time, never linked or started: a second copy breaks the host MPI, and starting PMIx
/// under a launcher without a server leaves it half up.
struct Functions {
  decltype(&PMIx_Initialized) initialized = nullptr;
  decltype(&PMIx_Register_event_handler) register_handler = nullptr;

  bool find() noexcept {
    const SharedLibrary pmix("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);
    return pmix.bind("PMIx_Initialized", initialized) &&
           pmix.bind("PMIx_Register_event_handler", register_handler);
  }
};

/// Who hears of the deaths in a job. PMIx calls on a thread of its own, until the host MPI ends PMIx.
struct FailureListener {
  std::mutex mutex;
  std::string job;
  std::function<void(std::uint32_t)> on_death;
};

FailureListener& listener() {
  static auto& only = *new FailureListener;
  return only;
}

void on_event(std::size_t /*handler*/, pmix_status_t /*status*/, const pmix_proc_t* /*source*/,
              pmix_info_t* info, std::size_t count, pmix_info_t* /*results*/, std::size_t /*result_count*/,
              pmix_event_notification_cbfunc_fn_t done, void* data) {
  for (const pmix_info_t& one : std::span(info, count)) {
    if (std::strcmp(one.key, PMIX_EVENT_AFFECTED_PROC) != 0 || one.value.type != PMIX_PROC) continue;
    const std::lock_guard lock(listener().mutex);
    if (listener().on_death && listener().job == one.value.data.proc->nspace)
      listener().on_death(one.value.data.proc->rank);
  }
  // The host MPI's own handlers must still see the event.
  if (done != nullptr) done(PMIX_EVENT_NO_ACTION_TAKEN, nullptr, 0, nullptr, nullptr, data);
}

class Pmix final : public osc::Launcher {
 public:
  Pmix(const Functions& functions, std::string job) : functions_(functions), job_(std::move(job)) {}

  [[nodiscard]] std::uint64_t job() const noexcept override { return hash(job_) | 1; }

  void watch(std::function<void(std::uint32_t)> on_death) override {
    const bool listens = on_death != nullptr;
    {
      const std::lock_guard lock(listener().mutex);
      listener().job = job_;
      listener().on_death = std::move(on_death);
    }
    static std::array<pmix_status_t, 3> codes{PMIX_ERR_PROC_ABORTED, PMIX_ERR_PROC_ABORTED_BY_SIG,
                                              PMIX_ERR_PROC_TERM_WO_SYNC};
    // Whether the registration succeeds does not matter: many launchers send nothing, and the watchdog needs
    // none.
    if (listens) {
      functions_.register_handler(
          codes.data(), codes.size(), nullptr, 0, on_event, [](pmix_status_t, std::size_t, void*) {},
          nullptr);
    }
  }

 private:
  Functions functions_;
  std::string job_;
};

}  // namespace

std::unique_ptr<osc::Launcher> find_pmix() {
  const char* job = std::getenv("PMIX_NAMESPACE");
  Functions functions;
  if (job == nullptr || std::getenv("PMIX_RANK") == nullptr || !functions.find() ||
      functions.initialized() == 0) {
    return nullptr;
  }
  return std::make_unique<Pmix>(functions, job);
}

int launcher_rank() noexcept { return transom_launcher_rank(); }

}  // namespace transom::host
