#include "host/pmix.h"

#include <dlfcn.h>
#include <pmix.h>

#include <cstdlib>
#include <cstring>

#include "base/bytes.h"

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

  bool find() noexcept {
    void* library = ::dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);
    const auto bind = [library]<class Function>(const char* name, Function& function) {
      function = reinterpret_cast<Function>(::dlsym(library, name));
      return function != nullptr;
    };
    return library != nullptr && bind("PMIx_Initialized", initialized) && bind("PMIx_Put", put) &&
           bind("PMIx_Commit", commit) && bind("PMIx_Get", get) && bind("PMIx_Error_string", error_string);
  }
};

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
