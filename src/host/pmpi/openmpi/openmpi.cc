// Open MPI, where the component does not serve it: its variables, its progress loop and its shadows.

#include <vector>

#include "host/pmpi/module.h"
#include "host/support/opal.h"
#include "os/engine_lock.h"
#include "os/environment.h"
#include "os/shared_library.h"

namespace transom::host::pmpi {
namespace openmpi {
namespace {

using Progress = int();
using RegisterProgress = int(Progress* callback);
using RegisterVariable = int(const char* project, const char* framework, const char* component,
                             const char* name, const char* help, int type, void* values, int bind, int flags,
                             int level, int scope, void* storage);

// From mca_base_var.h.
constexpr int kTypeString = 5;
constexpr int kFlagSettable = 4;
constexpr int kScopeAllEqual = 6;

/// Open MPI owns the string, and leaves null here when it drops the variable.
char*& storage_of(const Setting& setting) {
  static auto& storage = *new std::vector<char*>(setting_table().size());
  return storage[&setting - setting_table().data()];
}

int progress() {
  Process* running = Process::current();
  return running != nullptr && running->requests.progress() ? 1 : 0;
}

/// Open MPI creates only shadows, and with this component it does so a hundred times as fast. It reads the
/// variable only while it starts, and prefers the name with the project in it.
int run_start(const std::function<int()>& start) {
  const ScopedVariable components("OMPI_MCA_osc", "sm");
  const ScopedVariable preferred("OMPI_MCA_ompi_osc", "sm");
  return start();
}

int create_shadow(MPI_Comm parent, MPI_Win* shadow) {
  void* base = nullptr;
  return real.Win_allocate_shared(0, 1, MPI_INFO_NULL, parent, &base, shadow);
}

void register_settings() {
  register_opal_counters();
  auto* add = loaded_function<RegisterVariable>("mca_base_var_register");
  for (const Setting& setting : setting_table()) {
    if (add == nullptr || storage_of(setting) != nullptr) continue;
    std::string value = setting.from_environment();
    storage_of(setting) = value.data();  // Open MPI replaces this by a copy.
    const int index = add("ompi", "osc", "transom", setting.name, setting.description().c_str(), kTypeString,
                          nullptr, 0, kFlagSettable, kLevelUserBasic, kScopeAllEqual, &storage_of(setting));
    if (index < 0) storage_of(setting) = nullptr;
  }
}

std::string setting_value(const Setting& setting) {
  return storage_of(setting) != nullptr ? storage_of(setting) : setting.from_environment();
}

void drive_host() {
  TRANSOM_ASSERT(engine_unlocked());
  static auto* const drive = loaded_function<Progress>("opal_progress");
  drive();
}

void enter_progress_loop() { loaded_function<RegisterProgress>("opal_progress_register")(progress); }

bool is_permanent(MPI_Request request) {
  return reinterpret_cast<void*>(request) == ::dlsym(RTLD_DEFAULT, "ompi_request_empty");
}

}  // namespace
}  // namespace openmpi

constinit const Family kOpenMpiFamily{
    .connect = [](transom_entries& /*entries*/) {},
    .run_start = openmpi::run_start,
    .register_settings = openmpi::register_settings,
    .setting_value = openmpi::setting_value,
    .drive_host = openmpi::drive_host,
    .enter_progress_loop = openmpi::enter_progress_loop,
    // The callback may stay: the loop ends with the host MPI, and the program's last callbacks may need it.
    .leave_progress_loop = [] {},
    .prepare_finalize = [] {},
    .create_shadow = openmpi::create_shadow,
    .start_request = PMPI_Grequest_start,
    .is_permanent = openmpi::is_permanent,
    .raise_on_window = PMPI_Win_call_errhandler,
    .raise_on_communicator = PMPI_Comm_call_errhandler,
    .spawn_uses_path = false,
    .has_intels_notify = false,
};

}  // namespace transom::host::pmpi
