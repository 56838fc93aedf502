// How the interposition library gets Open MPI to load and select the component. All RMA calls then pass the
// library by one jump.

#include <filesystem>

#include "base/log.h"
#include "host/shim/entries.h"
#include "host/support/pmix.h"
#include "os/environment.h"
#include "os/image.h"

namespace transom::host {
namespace {

transom_entries host_entries;

// A parameter's name with the project in it overrides the usual one, which therefore stays as the user has
// set it.
constexpr const char* kPathVariable = "OMPI_MCA_opal_mca_base_component_path";
constexpr const char* kChoiceVariable = "OMPI_MCA_ompi_osc";

std::string search_path() {
  std::string path = environment_value(kPathVariable);
  if (path.empty()) path = environment_value("OMPI_MCA_mca_base_component_path");
  // The value replaces Open MPI's search path, so the usual folders must stay in it.
  if (path.empty()) path = "SYSTEM_DEFAULT:USER_DEFAULT";
  return concat(std::filesystem::path(Image::at(&host_entries).file).parent_path().string(), ':', path);
}

/// For a call that starts Open MPI, or a spawn, which hands these variables to its children.
template <auto kCall, class... Arguments>
int selecting(Arguments... arguments) {
  const ScopedVariable path(kPathVariable, search_path());
  // Named alone, so that Open MPI stops rather than falls back if the component does not load.
  const ScopedVariable choice(kChoiceVariable, "transom");
  // Open MPI starts psm2 before it loads the component, and Transom needs an endpoint besides the host MPI's.
  const ScopedDefaults endpoints({std::pair{"PSM2_MULTI_EP", "1"}});
  return (host_entries.*kCall)(arguments...);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void transom_connect(const transom_entries* host,
                                                               transom_interface* interface) {
  host_entries = *host;
  interface->unsupported = MPI_ERR_UNSUPPORTED_OPERATION;
  transom_entries& entries = interface->entries;
  entries.Init = selecting<&transom_entries::Init>;
  entries.Init_thread = selecting<&transom_entries::Init_thread>;
  entries.T_init_thread = selecting<&transom_entries::T_init_thread>;
  entries.Comm_spawn = selecting<&transom_entries::Comm_spawn>;
  entries.Comm_spawn_multiple = selecting<&transom_entries::Comm_spawn_multiple>;

  int started = 0;
  PMPI_Initialized(&started);
  if (started != 0 && launcher_rank() == 0) {
    log(LogLevel::warn, "setup",
        Fields().add(
            "hint", "Open MPI has started without MPI_Init, so Transom serves it only by --mca osc transom"));
  }
}

}  // namespace transom::host
