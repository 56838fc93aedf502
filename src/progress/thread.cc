#include "progress/thread.h"

#include <pthread.h>

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "base/rank_list.h"
#include "os/thread.h"

namespace transom::progress {
namespace {

using namespace std::chrono_literals;

// A nap bounds how long peers wait after the application has stopped polling. The nap grows while the
// application keeps polling, since each waking costs the application a few microseconds.
constexpr Duration kShortestNap = 100us;
constexpr Duration kLongestNap = 2ms;

std::atomic<bool> halted{false};
std::atomic<int> on_duty{0};

}  // namespace

ProgressThread::ProgressThread(Duties duties)
    : duties_(std::move(duties)), thread_(start_thread("transom", [this] { run(); })) {}

ProgressThread::~ProgressThread() {
  stopping_ = true;
  duties_.wake();
  ::pthread_join(thread_, nullptr);
}

void ProgressThread::bind(const fabric::Cpus& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned cpu : cpus) CPU_SET(cpu, &set);
  if (::pthread_setaffinity_np(thread_, sizeof set, &set) != 0) return;
  log(LogLevel::info, "placement", Fields().add("progress_cpus", RankList(cpus)));
}

void ProgressThread::halt_all() noexcept {
  // Several times as long as any progress thread sleeps. Waking them would take the provider's locks.
  const Time deadline = Clock::now() + 200ms;
  halted = true;
  while (on_duty != 0 && Clock::now() < deadline) std::this_thread::sleep_for(kShortestNap);
}

bool ProgressThread::are_halted() noexcept { return halted; }

void ProgressThread::run() const {
  ask_for_short_slice();
  ++on_duty;
  for (Duration nap = kShortestNap; !stopping_ && !halted;) {
    if (duties_.app_is_polling()) {
      duties_.nap(nap);
      nap = std::min(2 * nap, kLongestNap);
    } else {
      duties_.serve();
      nap = kShortestNap;
    }
  }
  --on_duty;
  // To end would look like a leaked thread to a sanitizer.
  while (!stopping_) std::this_thread::sleep_for(kLongestNap);
}

}  // namespace transom::progress
