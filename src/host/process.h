// Owns Transom's state in this process, on behalf of either adapter.
#pragma once

#include <mpi.h>
#include <sys/types.h>

#include <functional>
#include <memory>

#include "host/requests.h"
#include "host/support/startup.h"
#include "host/types/datatypes.h"
#include "osc/context/comm_context.h"
#include "osc/context/runtime.h"
#include "osc/hangs/hangs.h"

namespace transom::host {

/// What differs between the adapters.
struct Adapter {
  SettingSource setting;
  std::function<void()> drive_host;
  Requests::Finish finish_request;
  std::function<bool(MPI_Datatype)> committed;  ///< Empty if the host MPI checks that itself.
};

/// True once a window has had all ranks of MPI_COMM_WORLD. All ranks then get that answer.
bool whole_world_served() noexcept;

/// Transom's state in this process. A program that creates no window never has one.
class Process {
 public:
  /// Makes the process, the first time, and then calls `started`. Thread-safe.
  static Process& start(const Adapter& adapter, void (*started)());
  /// Null before the first window, and after `stop`.
  static Process* current() noexcept { return instance.load(std::memory_order_acquire); }
  /// No window may be left, and no peer may need this process any more.
  static void stop() noexcept;
  /// For the start of the host MPI's finalization. Forgets the process without destroying anything, if `stop`
  /// would wait for good: in a forked child, or in a signal handler that has interrupted a call of Transom's.
  static void abandon_if_stuck() noexcept;
  /// For exit without MPI_Finalize: libfabric's destructors must not meet the progress threads. Call this as
  /// late as possible, since the program's exit handlers may still need them.
  static void halt_threads() noexcept;

  /// Null until `add_context`.
  [[nodiscard]] std::shared_ptr<const osc::CommContext> context_of(MPI_Comm comm) const;
  /// Collective.
  std::shared_ptr<const osc::CommContext> add_context(MPI_Comm comm, const osc::Communicator& communicator);

  /// From here until `stop`, the calling thread waits in MPI_Finalize.
  void enter_finalize();

  osc::Runtime runtime;
  osc::Hangs hangs{runtime};
  Datatypes datatypes;
  Requests requests;

 private:
  explicit Process(const Adapter& adapter);

  static inline std::atomic<Process*> instance{nullptr};

  const pid_t owner_;  ///< A forked child has all of this but the threads.
  EngineMutex& engine_mutex_;
  int context_keyval_ = MPI_KEYVAL_INVALID;
  std::optional<osc::CollectiveWait> finalizing_;
};

}  // namespace transom::host
