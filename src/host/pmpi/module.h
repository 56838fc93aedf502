// What the files of the interposition module offer each other.
#pragma once

#include "host/pmpi/family.h"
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

/// extensions.cc. Keeps the calls of the host MPI's that Transom does not know from reaching a shadow. Throws
/// if the program has asked for ones that cannot be caught.
void refuse_extensions();

// lifecycle.cc

/// Starts the process, the first time. `comm` is that of the window which needs it.
void start_process(MPI_Comm comm);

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
/// True if the handle is that of this thread's last request to be wrapped while pending. The host MPI may
/// have given the handle to another request since.
bool is_latest_request(MPI_Request handle) noexcept;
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

}  // namespace transom::host::pmpi
