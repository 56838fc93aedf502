// What the files of the interposition module offer each other.
#pragma once

#include <functional>
#include <string>

#include "host/process.h"
#include "host/shim/entries.h"

namespace transom::host::pmpi {

/// The host MPI's own versions of the entry points that Transom takes over.
inline transom_entries real{};

// Each fills in its entry points.
void connect_windows(transom_interface& interface);
void connect_memory(transom_entries& entries);
void connect_spawn(transom_entries& entries);
void connect_calls(transom_entries& entries);
void connect_completion(transom_entries& entries);

// lifecycle.cc

/// Starts the process, the first time.
Process& process();

/// A communicator of this process alone that returns its errors, made from `parent` the first time:
/// a program that uses sessions has no MPI_COMM_SELF.
MPI_Comm private_self(MPI_Comm parent);

/// As has_world, but without asking the host MPI.
bool world_is_open() noexcept;
/// True while the world model or a session is.
bool host_is_open() noexcept;

// requests.cc

/// Returns a request of the host MPI's that follows `request`.
MPI_Request wrap_request(osc::Request request, MPI_Win win);
void finish_request(void* token, int code);
/// For a thread that waits for such a request.
int poll_request(void* token, MPI_Status* status);
int wait_for_requests(int count, void** tokens, double timeout, MPI_Status* status);

// completion.cc

/// What has become of a request, and on which window.
struct Failure {
  MPI_Win win = MPI_WIN_NULL;
  std::uint64_t serial = 0;  ///< See WindowEntry.
  int code = MPI_SUCCESS;
};

/// For the host MPI's query of a failed request: hands its error to the wait or test call that is under way.
void pass_failure(const Failure& failure, MPI_Status& status) noexcept;

// mpich/ or openmpi/: where the host MPIs differ.

void connect_host(transom_entries& entries);
/// Makes a call that starts the host MPI or its tool interface, and returns its code.
int run_host_start(const std::function<int()>& start);
/// Makes the settings and counters known to the host MPI, once it or its tool interface has started.
void register_settings();
std::string setting_value(const Setting& setting);
void drive_host();
/// Has the host MPI's progress loop poll the engine, where that can be done.
void enter_progress_loop();
/// Before the host MPI finalizes.
void leave_progress_loop();
/// Early in MPI_Finalize, if all ranks are known to run Transom. Collective on MPI_COMM_WORLD.
void prepare_finalize();
/// Creates the host MPI's cheapest window, which supplies a handle with its name, attributes and error
/// handler.
int create_shadow(MPI_Comm self, MPI_Win* shadow);
int start_request(MPI_Grequest_query_function* query, MPI_Grequest_free_function* free,
                  MPI_Grequest_cancel_function* cancel, void* token, MPI_Request* request);
/// True if the host MPI never frees this request, and counts no references to it.
bool is_permanent(MPI_Request request) noexcept;
/// The C value of a predefined attribute key that Fortran has passed.
int keyval_from_fortran(MPI_Fint keyval) noexcept;

}  // namespace transom::host::pmpi
