#include "progress/thread.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "base/log.h"
#include "base/rank_list.h"

namespace transom::progress {
namespace {

using namespace std::chrono_literals;

// A nap bounds how long peers wait after the application has stopped polling. It grows while the
// application keeps at it, since each waking takes a few microseconds from it.
constexpr Duration kShortestNap = 100us;
constexpr Duration kLongestNap = 2ms;

/// A thread started meanwhile inherits the mask, and leaves the program's signals to the program.
class BlockedSignals {
 public:
  BlockedSignals() noexcept {
    sigset_t all;
    ::sigfillset(&all);
    // Blocking a fault would only keep the host from printing a backtrace.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) ::sigdelset(&all, fault);
    ::pthread_sigmask(SIG_SETMASK, &all, &saved_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

}  // namespace

ProgressThread::ProgressThread(Duties duties) : duties_(std::move(duties)) {
  const BlockedSignals blocked;
  thread_ = std::thread([this] { run(); });
  ::pthread_setname_np(thread_.native_handle(), "transom");
}

ProgressThread::~ProgressThread() {
  stopping_ = true;
  duties_.wake();
  thread_.join();
}

void ProgressThread::bind(const fabric::Cpus& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned cpu : cpus) CPU_SET(cpu, &set);
  if (::pthread_setaffinity_np(thread_.native_handle(), sizeof set, &set) != 0) return;
  log(LogLevel::info, "placement", Fields().add("progress_cpus", RankList(cpus)));
}

void ProgressThread::run() const {
  Duration nap = kShortestNap;
  while (!stopping_) {
    if (duties_.attended()) {
      std::this_thread::sleep_for(nap);
      nap = std::min(2 * nap, kLongestNap);
    } else {
      duties_.serve();
      nap = kShortestNap;
    }
  }
}

}  // namespace transom::progress
