#include "base/thread.h"

#include <link.h>

#include <csignal>
#include <memory>
#include <span>
#include <system_error>

#include "base/bytes.h"
#include "base/error.h"

namespace transom {
namespace {

/// The default follows `ulimit -s`, which may be tiny or huge. And the C library takes the thread-local data
/// of the whole program out of the stack, though that may leave nothing.
std::size_t stack_bytes() noexcept {
  std::size_t bytes = 2 * kMiB;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* total) {
        for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type == PT_TLS)
            *static_cast<std::size_t*>(total) += segment.p_memsz + 3 * segment.p_align;
        }
        return 0;
      },
      &bytes);
  return round_up(bytes, kMiB);
}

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

void* run(void* body) {
  const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(body));
  (*owned)();
  return nullptr;
}

}  // namespace

pthread_t start_thread(const char* name, std::function<void()> body) {
  auto owned = std::make_unique<std::function<void()>>(std::move(body));
  const BlockedSignals blocked;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, stack_bytes());
  pthread_t thread{};
  const int error = ::pthread_create(&thread, &attributes, run, owned.get());
  ::pthread_attr_destroy(&attributes);
  if (error != 0) fail(Errc::setup, "cannot start a thread: ", std::generic_category().message(error));
  std::ignore = owned.release();
  ::pthread_setname_np(thread, name);
  return thread;
}

}  // namespace transom
