// How the interposition library gets Open MPI to load and select the component. All of MPI's RMA calls then
// pass the library by one jump. Those of notified RMA, which Open MPI lacks, come here.

#include <filesystem>

#include "base/log.h"
#include "host/list_runs.h"
#include "host/notify/calls.h"
#include "host/ompi/adapter.h"
#include "host/ompi/variables.h"
#include "host/shim/entries.h"
#include "host/support/pmix.h"
#include "host/support/world.h"
#include "os/environment.h"
#include "os/image.h"

namespace transom::host {
namespace {

transom_entries host_entries;

/// For a call that starts Open MPI, or a spawn, which hands these variables to its children.
template <auto kCall, class... Arguments>
int selecting(Arguments... arguments) {
  const std::filesystem::path module = Image::at(&host_entries).file;
  const ScopedVariable path(kPathVariable, component_path(module.parent_path()));
  const ScopedVariable choice(kChoiceVariable, "transom");
  // Open MPI starts psm2 before it loads the component, and Transom needs an endpoint besides the host MPI's.
  const ScopedDefaults endpoints({std::pair{"PSM2_MULTI_EP", "1"}});
  return (host_entries.*kCall)(arguments...);
}

/// For calls that have not passed Open MPI's checks.
struct Unchecked : Component {
  template <class Body>
  static int serve(const char* name, MPI_Win win, const Body& body) {
    if (!plausible(win, MPI_WIN_NULL) || transom_serves(win) == 0) [[unlikely]] {
      guarded(name, nullptr, [] { fail(Errc::argument, "the window is not valid"); });
      return PMPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_WIN), MPI_ERR_WIN;
    }
    const int code = Component::serve(name, win, body);
    if (code != MPI_SUCCESS) [[unlikely]]
      PMPI_Win_call_errhandler(win, code);
    return code;
  }
};

int win_get_attr(MPI_Win win, int keyval, void* value, int* flag) {
  using Notify = NotifyCalls<Unchecked>;
  return (Notify::is_attribute(keyval) ? Notify::attribute : host_entries.Win_get_attr)(win, keyval, value,
                                                                                        flag);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void transom_connect(const transom_entries* host,
                                                               transom_interface* interface) {
  host_entries = *host;
  interface->unsupported = MPI_ERR_UNSUPPORTED_OPERATION;
  interface->end_job = end_job;
  interface->list_runs = list_runs;
  transom_entries& entries = interface->entries;
  entries.Init = selecting<&transom_entries::Init>;
  entries.Init_thread = selecting<&transom_entries::Init_thread>;
  entries.T_init_thread = selecting<&transom_entries::T_init_thread>;
  entries.Comm_spawn = selecting<&transom_entries::Comm_spawn>;
  entries.Comm_spawn_multiple = selecting<&transom_entries::Comm_spawn_multiple>;
  entries.Win_get_attr = win_get_attr;
  NotifyCalls<Unchecked>::connect(*interface, /*intels=*/false);

  int started = 0;
  PMPI_Initialized(&started);
  if (started != 0 && launcher_rank() == 0) {
    log(LogLevel::warn, "setup",
        Fields().add(
            "hint", "Open MPI has started without MPI_Init, so Transom serves it only by --mca osc transom"));
  }
}

}  // namespace transom::host
