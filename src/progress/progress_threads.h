#pragma once

#include <optional>

#include "progress/poll_policy.h"
#include "progress/poller.h"
#include "progress/thread.h"

namespace transom::progress {

/// Owns the process's progress threads: one that sleeps on the mailbox, and one that sleeps on the provider.
/// Starts them, places them, and has what they do between sleeps.
class ProgressThreads {
 public:
  ProgressThreads(Poller& poller, PollPolicy& policy, Mailbox& mailbox) noexcept
      : poller_(poller), policy_(policy), mailbox_(mailbox) {}

  // These need the engine's lock. Each thread is started at most once.
  void start_for_shm();
  void start_for_network(fabric::Domain& domain);
  /// Binds the threads to hardware threads that no rank uses, if this rank's core has any.
  void place(const fabric::LocalRanks& local_ranks);

  /// Joins the threads, so the engine's lock must be free.
  void stop() noexcept;

 private:
  bool app_is_polling(Sources sources) noexcept;
  Duration catch_up(Lock& lock, Sources sources) noexcept;
  void serve_rings() noexcept;
  void serve_domain(fabric::Domain& domain) noexcept;

  Poller& poller_;
  PollPolicy& policy_;
  Mailbox& mailbox_;
  bool overslept_ = false;             ///< The network thread's last sleep ended at the limit.
  std::optional<fabric::Cpus> spare_;  ///< Empty if there are none; unset until they have been looked for.
  std::optional<ProgressThread> shm_thread_;
  std::optional<ProgressThread> network_thread_;
};

}  // namespace transom::progress
