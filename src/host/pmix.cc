#include "host/pmix.h"

#include <pmix.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <span>

#include "base/bytes.h"
#include "base/shared_library.h"

namespace transom::host {
namespace {

constexpr const char* kKey = "transom.address";
constexpr int kLookupSeconds = 60;

/// PMIx is found at run time, never linked or started: a second copy breaks the host, and starting
/// it under a launcher without a server leaves it half up.
struct Functions {
  decltype(&PMIx_Initialized) initialized = nullptr;
  decltype(&PMIx_Put) put = nullptr;
  decltype(&PMIx_Commit) commit = nullptr;
  decltype(&PMIx_Get) get = nullptr;
  decltype(&PMIx_Error_string) error_string = nullptr;
  decltype(&PMIx_Register_event_handler) register_handler = nullptr;

  bool find() noexcept {
    const SharedLibrary pmix("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);
    return pmix.bind("PMIx_Initialized", initialized) && pmix.bind("PMIx_Put", put) &&
           pmix.bind("PMIx_Commit", commit) && pmix.bind("PMIx_Get", get) &&
           pmix.bind("PMIx_Error_string", error_string) &&
           pmix.bind("PMIx_Register_event_handler", register_handler);
  }
};

/// Who hears of the deaths in a job. PMIx calls on a thread of its own, until the host ends it.
struct Mourner {
  std::mutex mutex;
  std::string job;
  std::function<void(std::uint32_t)> on_death;
};

Mourner& mourner() {
  static auto& only = *new Mourner;
  return only;
}

void on_event(std::size_t /*handler*/, pmix_status_t /*status*/, const pmix_proc_t* /*source*/,
              pmix_info_t* info, std::size_t count, pmix_info_t* /*results*/, std::size_t /*result_count*/,
              pmix_event_notification_cbfunc_fn_t done, void* data) {
  for (const pmix_info_t& one : std::span(info, count)) {
    if (std::strcmp(one.key, PMIX_EVENT_AFFECTED_PROC) != 0 || one.value.type != PMIX_PROC) continue;
    const std::lock_guard lock(mourner().mutex);
    if (mourner().on_death && mourner().job == one.value.data.proc->nspace)
      mourner().on_death(one.value.data.proc->rank);
  }
  // The host's own handlers must still see the event.
  if (done != nullptr) done(PMIX_EVENT_NO_ACTION_TAKEN, nullptr, 0, nullptr, nullptr, data);
}

class Pmix final : public osc::Directory {
 public:
  Pmix(const Functions& functions, std::string_view job, std::uint32_t rank) : functions_(functions) {
    job.copy(self_.nspace, PMIX_MAX_NSLEN);
    self_.rank = rank;
  }

  [[nodiscard]] std::uint64_t job() const noexcept override { return hash(self_.nspace) | 1; }
  [[nodiscard]] std::uint32_t own_entry() const noexcept override { return self_.rank; }

  bool publish(const fabric::Name& name) override {
    fabric::Name copy = name;
    pmix_value_t value{};
    value.type = PMIX_BYTE_OBJECT;
    value.data.bo = {reinterpret_cast<char*>(&copy), sizeof copy};
    return functions_.put(PMIX_GLOBAL, kKey, &value) == PMIX_SUCCESS && functions_.commit() == PMIX_SUCCESS;
  }

  fabric::Name look_up(std::uint32_t entry) override {
    pmix_proc_t process = self_;
    process.rank = entry;
    pmix_info_t limit{};
    std::string_view(PMIX_TIMEOUT).copy(limit.key, PMIX_MAX_KEYLEN);
    limit.value.type = PMIX_INT;
    limit.value.data.integer = kLookupSeconds;

    pmix_value_t* value = nullptr;
    const pmix_status_t status = functions_.get(&process, kKey, &limit, 1, &value);
    if (status != PMIX_SUCCESS || value->type != PMIX_BYTE_OBJECT ||
        value->data.bo.size != sizeof(fabric::Name)) {
      throw Error(
          Errc::transport, "the launcher did not deliver the peer's address",
          Fields().add("peer", entry).add("op", "PMIx_Get").add("status", functions_.error_string(status)));
    }
    const auto name = load<fabric::Name>(reinterpret_cast<const std::byte*>(value->data.bo.bytes));
    std::free(value->data.bo.bytes);
    std::free(value);
    return name;
  }

  void watch(std::function<void(std::uint32_t)> on_death) override {
    const bool listens = on_death != nullptr;
    {
      const std::lock_guard lock(mourner().mutex);
      mourner().job = self_.nspace;
      mourner().on_death = std::move(on_death);
    }
    static std::array<pmix_status_t, 3> codes{PMIX_ERR_PROC_ABORTED, PMIX_ERR_PROC_ABORTED_BY_SIG,
                                              PMIX_ERR_PROC_TERM_WO_SYNC};
    // Whether it succeeds does not matter: many launchers send nothing, and the watchdog needs none.
    if (listens) {
      functions_.register_handler(
          codes.data(), codes.size(), nullptr, 0, on_event, [](pmix_status_t, std::size_t, void*) {},
          nullptr);
    }
  }

 private:
  Functions functions_;
  pmix_proc_t self_{};
};

}  // namespace

std::unique_ptr<osc::Directory> find_pmix() {
  const char* job = std::getenv("PMIX_NAMESPACE");
  Functions functions;
  if (job == nullptr || std::getenv("PMIX_RANK") == nullptr || !functions.find() ||
      functions.initialized() == 0) {
    return nullptr;
  }
  return std::make_unique<Pmix>(functions, job, launcher_rank());
}

int launcher_rank() noexcept {
  for (const char* name : {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}) {
    if (const char* value = std::getenv(name)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return 0;
}

}  // namespace transom::host
