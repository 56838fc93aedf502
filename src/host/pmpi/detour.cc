// Hosts raise a generalized request's error on MPI_COMM_WORLD or MPI_COMM_SELF, where it is fatal unless the
// program has said otherwise, but it belongs to the window. So while any thread is between a failed query and
// that moment, those two have another handler.

#include <array>
#include <mutex>
#include <utility>

#include "host/pmpi/handles.h"
#include "host/pmpi/module.h"

namespace transom::host::pmpi {
namespace {

struct Failure {
  MPI_Win win;
  int code;
};

[[gnu::tls_model("initial-exec")]] thread_local Failure failure{};

std::mutex detour_mutex;  ///< Guards these two.
int travellers = 0;
std::array<MPI_Errhandler, 2> saved{};

MPI_Comm communicator(std::size_t index) { return index == 0 ? MPI_COMM_WORLD : MPI_COMM_SELF; }

[[gnu::noinline]] int pass_on(int code) noexcept {
  const Failure passed = std::exchange(failure, {});
  if (const std::lock_guard lock(detour_mutex); --travellers == 0) {
    for (std::size_t i = 0; i < saved.size(); ++i) {
      PMPI_Comm_set_errhandler(communicator(i), saved[i]);
      PMPI_Errhandler_free(&saved[i]);
    }
  }
  if (code == MPI_SUCCESS) return code;  // The host will ask again.
  int error_class = MPI_SUCCESS;
  PMPI_Error_class(code, &error_class);
  if (error_class != MPI_ERR_IN_STATUS) code = passed.code;
  if (handles.find(passed.win) != nullptr) PMPI_Win_call_errhandler(passed.win, code);
  return code;
}

}  // namespace

void begin_detour(MPI_Win win, int code) noexcept {
  if (failure.code != MPI_SUCCESS || !has_world()) return;
  failure = {win, code};
  const std::lock_guard lock(detour_mutex);
  if (travellers++ != 0) return;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    PMPI_Comm_get_errhandler(communicator(i), &saved[i]);
    set_detour_handler(communicator(i));
  }
}

int end_detour(int code) noexcept { return failure.code != MPI_SUCCESS ? pass_on(code) : code; }

}  // namespace transom::host::pmpi
