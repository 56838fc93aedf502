// Open MPI 5: its variables, its progress loop and its requests.

#include <vector>

#include "host/pmpi/module.h"
#include "host/support/opal.h"
#include "os/engine_lock.h"
#include "os/shared_library.h"

namespace transom::host::pmpi {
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

}  // namespace

void connect_host(transom_entries& /*entries*/) {}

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

/// The callback may stay: the loop ends with the host MPI, and the program's last callbacks may need it.
void leave_progress_loop() {}

void prepare_finalize() {}

int start_request(MPI_Grequest_query_function* query, MPI_Grequest_free_function* free,
                  MPI_Grequest_cancel_function* cancel, void* token, MPI_Request* request) {
  return PMPI_Grequest_start(query, free, cancel, token, request);
}

bool is_permanent(MPI_Request request) noexcept {
  constexpr MPI_Fint kEmptyRequest = 1;  // Open MPI makes it second, after MPI_REQUEST_NULL.
  return PMPI_Request_c2f(request) == kEmptyRequest;
}

int keyval_from_fortran(MPI_Fint keyval) noexcept { return keyval; }

}  // namespace transom::host::pmpi
