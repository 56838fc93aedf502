// The wait and test calls, which raise a failed request's error on its window.
//
// A host MPI would raise a generalized request's error on MPI_COMM_WORLD or MPI_COMM_SELF, where it is fatal
// unless the program has said otherwise. So the host MPI is told of success, and the error travels in the
// status's source and tag, which mean nothing for RMA.

#include <atomic>
#include <climits>
#include <span>
#include <utility>

#include "host/pmpi/finished.h"
#include "host/pmpi/handles.h"
#include "host/pmpi/module.h"

namespace transom::host::pmpi {
namespace {

/// A source that no earlier call has left in a status, since MPICH writes none for a send.
int new_mark() noexcept {
  static std::atomic<unsigned> marks{0};
  return INT_MIN + static_cast<int>(marks.fetch_add(1, std::memory_order_relaxed) % (INT_MAX / 2));
}

/// Collects the first failure that the host MPI comes upon during one call.
class Completing {
 public:
  Completing() noexcept : outer_(std::exchange(innermost, this)) {}
  Completing(const Completing&) = delete;
  Completing& operator=(const Completing&) = delete;
  ~Completing() { innermost = outer_; }

  static void note(const Failure& failure, MPI_Status& status) noexcept {
    Completing* call = innermost;
    if (call == nullptr) return;
    if (!call->failed()) {
      call->first_ = failure;
      call->mark_ = new_mark();
    }
    status.MPI_SOURCE = call->mark_;
    status.MPI_TAG = failure.code;
  }

  [[nodiscard]] bool failed() const noexcept { return first_.code != MPI_SUCCESS; }

  /// Raises the failure and returns the code, for a call that has completed one request.
  [[nodiscard]] int result(int host_code) const {
    raise();
    return host_code != MPI_SUCCESS ? host_code : first_.code;
  }

  /// The same for a call that has completed `count` requests.
  [[nodiscard]] int result(int host_code, MPI_Status* statuses, int count) const {
    if (statuses != MPI_STATUSES_IGNORE) {
      for (MPI_Status& status : std::span(statuses, count)) {
        if (host_code == MPI_SUCCESS) status.MPI_ERROR = MPI_SUCCESS;
        if (status.MPI_SOURCE == mark_ && status.MPI_ERROR == MPI_SUCCESS) status.MPI_ERROR = status.MPI_TAG;
      }
    }
    raise();
    return host_code != MPI_SUCCESS ? host_code : MPI_ERR_IN_STATUS;
  }

 private:
  /// Compares serials, since host MPIs reuse a freed window's handle.
  void raise() const {
    TRANSOM_ASSERT(engine_unlocked());
    innermost = outer_;  // The handler may leave by longjmp.
    const WindowEntry* entry = handles.find(first_.win);
    if (entry != nullptr && entry->serial == first_.serial) family->raise_on_window(first_.win, first_.code);
  }

  [[gnu::tls_model("initial-exec")]] static inline thread_local Completing* innermost = nullptr;

  Completing* outer_;
  Failure first_;
  int mark_ = 0;  ///< The source of each failed request.
};

/// Drives Transom's requests once. False if none is pending.
bool poll_requests() {
  Process* running = Process::current();
  if (running == nullptr || !running->requests.any_pending()) return false;
  running->requests.progress();
  return true;
}

/// A test call of the host MPI's.
template <auto kCall, class... Arguments>
int host_test(Arguments... arguments) {
  if constexpr (!kHostPollsRequests) poll_requests();
  return (real.*kCall)(arguments...);
}

/// A wait call of the host MPI's, given the test that takes its place while Transom's requests need polls.
template <class Wait, class Test>
int host_wait(const Wait& wait, const Test& test) {
  while (!kHostPollsRequests && poll_requests()) {
    int done = 0;
    if (const int code = test(&done); code != MPI_SUCCESS || done != 0) return code;
  }
  return wait();
}

template <class Call>
int complete_one(const Call& host_call) {
  Completing call;
  const int code = host_call();
  return call.failed() ? call.result(code) : code;
}

int wait_one(MPI_Request* request, MPI_Status* status) {
  if (request != nullptr && status == MPI_STATUS_IGNORE && FinishedRequests::give_back(*request))
    return MPI_SUCCESS;
  // A turn of the host MPI's loop has system calls, and takes longer than a local peer's reply. The wait for
  // a two-sided request must not be held up, and only the latest of Transom's is known at no cost.
  if (kHostPollsRequests && request != nullptr && is_latest_request(*request)) poll_requests();
  return complete_one([=] {
    return host_wait([=] { return real.Wait(request, status); },
                     [=](int* done) { return real.Test(request, done, status); });
  });
}

int wait_any(int count, MPI_Request* requests, int* index, MPI_Status* status) {
  return complete_one([=] {
    return host_wait([=] { return real.Waitany(count, requests, index, status); },
                     [=](int* done) { return real.Testany(count, requests, index, done, status); });
  });
}

template <auto kCall, class... Arguments>
int test_one(Arguments... arguments) {
  return complete_one([=] { return host_test<kCall>(arguments...); });
}

int wait_some(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses) {
  Completing call;
  const int code = host_wait([=] { return real.Waitsome(count, requests, done, indices, statuses); },
                             [=](int* any) {
                               const int tested = real.Testsome(count, requests, done, indices, statuses);
                               if (tested == MPI_SUCCESS) *any = *done;
                               return tested;
                             });
  return call.failed() && *done > 0 ? call.result(code, statuses, *done) : code;
}

int test_some(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses) {
  Completing call;
  const int code = host_test<&transom_entries::Testsome>(count, requests, done, indices, statuses);
  return call.failed() && *done > 0 ? call.result(code, statuses, *done) : code;
}

int wait_all(int count, MPI_Request* requests, MPI_Status* statuses) {
  Completing call;
  const int code = host_wait([=] { return real.Waitall(count, requests, statuses); },
                             [=](int* done) { return real.Testall(count, requests, done, statuses); });
  return call.failed() ? call.result(code, statuses, count) : code;
}

int test_all(int count, MPI_Request* requests, int* done, MPI_Status* statuses) {
  Completing call;
  const int code = host_test<&transom_entries::Testall>(count, requests, done, statuses);
  // MPICH queries the complete requests, even if it then completes none.
  return call.failed() && (*done != 0 || code != MPI_SUCCESS) ? call.result(code, statuses, count) : code;
}

/// MPICH 4.0's MPI_Request_get_status never polls a generalized request.
template <auto kCall, class... Arguments>
int get_status(Arguments... arguments) {
  poll_requests();
  return (real.*kCall)(arguments...);
}

}  // namespace

void pass_failure(const Failure& failure, MPI_Status& status) noexcept { Completing::note(failure, status); }

void connect_completion(transom_entries& entries) {
  entries.Wait = wait_one;
  entries.Test = test_one<&transom_entries::Test>;
  entries.Waitany = wait_any;
  entries.Testany = test_one<&transom_entries::Testany>;
  entries.Waitsome = wait_some;
  entries.Testsome = test_some;
  entries.Waitall = wait_all;
  entries.Testall = test_all;
  entries.Request_get_status = get_status<&transom_entries::Request_get_status>;
  if (real.Request_get_status_any == nullptr) return;
  entries.Request_get_status_any = get_status<&transom_entries::Request_get_status_any>;
  entries.Request_get_status_all = get_status<&transom_entries::Request_get_status_all>;
  entries.Request_get_status_some = get_status<&transom_entries::Request_get_status_some>;
}

}  // namespace transom::host::pmpi
