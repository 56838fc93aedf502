// Where the host MPIs differ. MPICH's and Open MPI's ABIs each have one family of implementations, and the
// standard's has both.
#pragma once

#include <functional>
#include <string>

#include "base/settings.h"
#include "host/shim/entries.h"

namespace transom::host::pmpi {

struct Family {
  /// Fills in the entry points that only this family needs.
  void (*connect)(transom_entries& entries);
  /// Makes a call that starts the host MPI or its tool interface, and returns its code.
  int (*run_start)(const std::function<int()>& start);
  /// Makes the settings and counters known to the host MPI, once it or its tool interface has started.
  void (*register_settings)();
  std::string (*setting_value)(const Setting& setting);
  void (*drive_host)();
  /// Has the host MPI's progress loop poll the engine, where that can be done.
  void (*enter_progress_loop)();
  /// Before the host MPI finalizes.
  void (*leave_progress_loop)();
  /// Early in MPI_Finalize, if all ranks are known to run Transom. Collective on MPI_COMM_WORLD.
  void (*prepare_finalize)();
  /// Creates the host MPI's cheapest window, which supplies a handle with its name, attributes and error
  /// handler.
  int (*create_shadow)(MPI_Comm self, MPI_Win* shadow);
  int (*start_request)(MPI_Grequest_query_function* query, MPI_Grequest_free_function* free,
                       MPI_Grequest_cancel_function* cancel, void* token, MPI_Request* request);
  /// True if the host MPI never frees this request, and counts no references to it. False is always safe.
  bool (*is_permanent)(MPI_Request request);
  /// Each calls the error handler, which may throw or jump. A fatal one ends all ranks.
  int (*raise_on_window)(MPI_Win shadow, int code);
  int (*raise_on_communicator)(MPI_Comm comm, int code);
  /// The launcher puts the info key `path` in front of a command that is spawned.
  bool spawn_uses_path;
  /// Names such as MPIX_Win_create_notify can only be Intel MPI's.
  bool has_intels_notify;
};

extern const Family kMpichFamily;
extern const Family kOpenMpiFamily;

/// Set when the module is loaded.
inline const Family* family = nullptr;

/// Whether the host MPI's wait and test calls drive Transom's requests. MPICH has an extension for that, but
/// not with the standard's ABI.
#ifdef TRANSOM_ABI_STANDARD
inline constexpr bool kHostPollsRequests = false;
#else
inline constexpr bool kHostPollsRequests = true;
#endif

}  // namespace transom::host::pmpi
