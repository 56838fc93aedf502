#pragma once

#include <cstdint>

namespace transom::races {

/// What the checker keeps for each thread. Only that thread and its signal handlers use it.
struct ThreadState {
  bool inside;          ///< In the checker, or in an MPI call that has passed it.
  int strand;           ///< See Timeline.
  int lender;           ///< The strand that it has left to run tasks on strand 0, until one makes an access.
  bool has_accessed;    ///< Has made an access or an MPI call since this was cleared.
  volatile bool armed;  ///< Its loads and stores are being trapped.
  volatile bool tracing;        ///< It traps after each instruction.
  volatile char selector;       ///< Tells the kernel whether system calls trap.
  bool keyed;                   ///< It is denied the watched pages whenever it is armed and not stepping.
  bool has_stepped;             ///< So a trap for a step is the checker's.
  bool prepared;                ///< See Watch::prepare_thread.
  bool dispatches;              ///< Its system calls can be trapped.
  volatile std::int32_t traps;  ///< How many more it may take before its next MPI call.
  volatile std::int32_t steps;  ///< How many of those may go to tracing.
  std::int32_t granted;
  std::uint32_t account;  ///< Which is charged for them.
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadState this_thread{};

}  // namespace transom::races
