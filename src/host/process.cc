#include "host/process.h"

#include <unistd.h>

#include <thread>

#include "host/first_window.h"
#include "host/support/alloc_mem.h"
#include "host/support/errors.h"
#include "host/support/pmix.h"
#include "host/support/world.h"
#include "mr/gpu/detector.h"
#include "os/stacks.h"
#include "os/thread.h"

namespace transom::host {
namespace {

using CommContextPtr = std::shared_ptr<const osc::CommContext>;

int drop_context(MPI_Comm /*comm*/, int /*keyval*/, void* context, void* /*state*/) {
  delete static_cast<CommContextPtr*>(context);
  return MPI_SUCCESS;
}

std::atomic<bool> world_served{false};

/// By their groups, since Open MPI 5 ends the job if communicators of different sessions are compared.
bool spans_world(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  int likeness = MPI_UNEQUAL;
  PMPI_Comm_group(comm, &group);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  PMPI_Group_compare(group, world, &likeness);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return likeness != MPI_UNEQUAL;
}

osc::Host host_of(const Adapter& adapter) {
  // PMIx does our calls on a thread of the host MPI's, which must have the stack for them.
  osc::Host host{launcher_rank(), 0, adapter.drive_host, default_stack_is_cramped() ? nullptr : find_pmix(),
                 heap()};
  if (!has_world()) return host;
  PMPI_Comm_rank(MPI_COMM_WORLD, &host.world_rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &host.world_size);
  int level = MPI_THREAD_MULTIPLE;
  PMPI_Query_thread(&level);
  host.threads_multiple = level == MPI_THREAD_MULTIPLE;
  host.threads_call_mpi = level > MPI_THREAD_FUNNELED;
  return host;
}

/// A spawned job has ranks of its own, which must not take the place of its parent's in a trace.
Settings settings_of(const Adapter& adapter) {
  Settings settings = read_settings(adapter.setting);
  MPI_Comm parent = MPI_COMM_NULL;
  if (!settings.trace.empty() && has_world()) PMPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) settings.trace += "/spawned";
  return settings;
}

/// False if the mutex, a reservation or the provider stays held for far longer than any running thread holds
/// it.
bool comes_free(EngineMutex& mutex, const progress::Streams& streams) noexcept {
  // Counted, not timed, since the whole process may be stopped meanwhile.
  constexpr int kTries = 2000;
  for (int i = 0; i < kTries; ++i) {
    if (const Lock lock(mutex, std::try_to_lock); lock && !streams.in_use()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

}  // namespace

bool whole_world_served() noexcept { return world_served; }

Process::Process(const Adapter& adapter)
    : runtime(settings_of(adapter), host_of(adapter)),
      datatypes(adapter.committed),
      requests(runtime, adapter.finish_request),
      owner_(::getpid()),
      engine_mutex_(*runtime.engine().lock().mutex()) {
  check(PMPI_Comm_create_keyval(copy_nothing, drop_context, &context_keyval_, nullptr),
        "MPI_Comm_create_keyval");
}

Process& Process::start(const Adapter& adapter, void (*started)()) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (current() == nullptr) {
    instance.store(new Process(adapter), std::memory_order_release);
    started();
  }
  return *current();
}

void Process::stop() noexcept { delete instance.exchange(nullptr); }

void Process::abandon_if_stuck() noexcept {
  Process* process = current();
  if (process == nullptr) return;
  if (process->owner_ == ::getpid()) {
    if (!in_signal_handler() || comes_free(process->engine_mutex_, process->runtime.streams())) return;
    log(LogLevel::warn, "setup",
        Fields().add("hint", concat("MPI is ending within ", current_call.name,
                                    ", as from a signal handler; operations under way are dropped")));
    halt_threads();
  }
  instance = nullptr;
}

void Process::halt_threads() noexcept {
  const Process* process = current();
  if (process != nullptr && process->owner_ == ::getpid()) progress::ProgressThread::halt_all();
}

void Process::enter_finalize() {
  if (!finalizing_) finalizing_.emplace(hangs.collectives, WaitReason::finalize, hangs.directory.widest());
}

CommContextPtr Process::context_of(MPI_Comm comm) const {
  CommContextPtr* known = nullptr;
  int found = 0;
  check(PMPI_Comm_get_attr(comm, context_keyval_, &known, &found), "MPI_Comm_get_attr");
  return found != 0 ? *known : nullptr;
}

CommContextPtr Process::add_context(MPI_Comm comm, const osc::Communicator& communicator) {
  await_all_ranks(comm, this);
  const RoomyStacks roomy;
  const std::string last_library = mr::GpuDetector::last_library();
  auto context = std::make_unique<CommContextPtr>(std::make_shared<osc::CommContext>(runtime, communicator));
  mr::GpuDetector::claim_libraries_after(last_library);
  check(PMPI_Comm_set_attr(comm, context_keyval_, context.get()), "MPI_Comm_set_attr");
  hangs.add(*context);
  if (has_world() && spans_world(comm)) world_served = true;
  return *context.release();
}

}  // namespace transom::host
