#include "host/requests.h"

#include <thread>

#include "host/errors.h"

namespace transom::host {

void Requests::add(osc::Request request, void* token) {
  const osc::Lock lock = runtime_.engine().lock();
  pending_.push_back({std::move(request), token, Clock::now()});
  any_.store(true, std::memory_order_relaxed);
  version_seen_.store(0, std::memory_order_relaxed);
}

void Requests::pause() noexcept {
  std::this_thread::yield();
  const Time now = Clock::now();
  const osc::Lock lock = runtime_.engine().lock();
  if (pending_.empty() || now < quiet_until_) return;
  const Duration waited = now - pending_.front().issued;
  if (waited < runtime_.settings().warn_after) return;
  quiet_until_ = now + waited;
  progress::report_stall(pending_.front().request.peer().fields().add("call", "request"), waited,
                         "an operation to complete");
}

bool Requests::finish_ready() noexcept {
  if (version_seen_.load(std::memory_order_relaxed) == runtime_.streams().version()) return false;
  std::vector<std::pair<void*, std::optional<Error>>> ready;
  {
    const osc::Lock lock = runtime_.engine().lock();
    version_seen_.store(runtime_.streams().version(), std::memory_order_relaxed);
    std::erase_if(pending_, [&](Pending& pending) {
      std::optional<Error> error;
      if (!pending.request.test(error, can_fail_)) return false;
      ready.emplace_back(pending.token, std::move(error));
      return true;
    });
    any_.store(!pending_.empty(), std::memory_order_relaxed);
  }
  for (const auto& [token, error] : ready) {
    if (error) error->report(Fields().add("call", "request"));
    finish_(token, error && can_fail_ ? mpi_code(error->code()) : MPI_SUCCESS);
  }
  return !ready.empty();
}

}  // namespace transom::host
