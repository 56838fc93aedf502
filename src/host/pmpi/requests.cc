// Requests are the host MPI's generalized requests, which its wait and test calls drive.

#include <atomic>
#include <memory>
#include <span>

#include "host/pmpi/handles.h"
#include "host/pmpi/module.h"
#include "host/support/errors.h"

namespace transom::host::pmpi {
namespace {

struct State {
  Failure failure;
  MPI_Request request = MPI_REQUEST_NULL;
  std::atomic<bool> finished{false};
  std::atomic<int> owners{2};  ///< The host MPI, and Transom until it has finished the request.

  void let_go() noexcept {
    if (owners.fetch_sub(1) == 1) delete this;
  }
};

[[gnu::tls_model("initial-exec")]] thread_local MPI_Request latest{};

int query(void* token, MPI_Status* status) {
  const State& state = *static_cast<State*>(token);
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  PMPI_Status_set_elements(status, MPI_BYTE, 0);
  PMPI_Status_set_cancelled(status, 0);
  if (state.failure.code != MPI_SUCCESS) pass_failure(state.failure, *status);
  return MPI_SUCCESS;
}

int release(void* token) {
  static_cast<State*>(token)->let_go();
  return MPI_SUCCESS;
}

int cancel(void* /*token*/, int /*complete*/) { return MPI_SUCCESS; }

}  // namespace

MPI_Request wrap_request(osc::Request request, MPI_Win win) {
  auto owner = std::make_unique<State>();
  owner->failure = {win, handles.find(win)->serial};
  check(family->start_request(query, release, cancel, owner.get(), &owner->request), "MPI_Grequest_start");
  MPI_Request handle = owner->request;
  if (request.pending()) {
    Process::current()->requests.add(std::move(request), owner.release());
    latest = handle;
  } else {
    finish_request(owner.release(), MPI_SUCCESS);
  }
  return handle;
}

bool is_latest_request(MPI_Request handle) noexcept { return handle == latest; }

void finish_request(void* token, int code) {
  State& state = *static_cast<State*>(token);
  state.failure.code = code;
  state.finished.store(true, std::memory_order_release);
  PMPI_Grequest_complete(state.request);
  state.let_go();
}

int poll_request(void* token, MPI_Status* /*status*/) {
  if (static_cast<State*>(token)->finished.load(std::memory_order_acquire)) return MPI_SUCCESS;
  Process& running = *Process::current();
  running.requests.progress();
  // MPICH drives nothing else while it waits for a generalized request.
  running.runtime.engine().poll_seldom();
  return MPI_SUCCESS;
}

int wait_for_requests(int count, void** tokens, double /*timeout*/, MPI_Status* status) {
  for (void* token : std::span(tokens, count)) {
    while (!static_cast<State*>(token)->finished.load(std::memory_order_acquire)) poll_request(token, status);
  }
  return MPI_SUCCESS;
}

}  // namespace transom::host::pmpi
