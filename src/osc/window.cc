#include "osc/window.h"

#include <algorithm>
#include <bit>

#include "osc/gpu/staging_buffer.h"
#include "telemetry/counters.h"

namespace transom::osc {
namespace {

mr::Gpu& current_gpu() {
  if (!mr::built_with_cuda())
    fail(Errc::gpu, "CUDA memory was asked for, but Transom was built without CUDA");
  mr::GpuDriver* driver = mr::GpuDetector::driver();
  mr::Gpu* gpu = driver != nullptr ? driver->current() : nullptr;
  if (gpu == nullptr)
    fail(Errc::gpu, "CUDA memory was asked for, but the thread has no context; call cudaSetDevice first");
  return *gpu;
}

}  // namespace

Window::Window(Runtime& runtime, std::shared_ptr<const CommContext> comm, const Communicator& communicator,
               const WindowSpec& spec)
    : comm_(std::move(comm)),
      context_{runtime, *comm_, spec.name, comm_->rank(),
               [this](Lock& lock, int rank) -> Target& { return reach(lock, rank); }},
      flavor_(spec.flavor),
      system_buffers_only_(spec.system_buffers_only) {
  order_accumulates(spec.accumulate_orders);
  // A dynamic window has no lasting key, so its accumulates are always the CPU's.
  const bool demanded = runtime.settings().atomics == AtomicsChoice::provider;
  if (comm_->network() != nullptr && flavor_ != Flavor::dynamic && (demanded || comm_->spans_nodes())) {
    const ProviderAtomics* atomics = runtime.provider_atomics();
    if (atomics != nullptr && atomics->elements() != 0) provider_atomics_ = atomics;
  }
  if (flavor_ == Flavor::shared)
    shared_ = std::make_unique<SharedMemory>(runtime, *comm_, communicator, spec);

  // All that can fail comes before the one exchange, which so serves as the agreement too.
  Part mine;
  const bool gather = comm_->gathers_parts() || shared_;
  const auto failure = capture_error([&] {
    targets_ = TargetArray(comm_->size());
    mine = expose(spec);
    if (gather) return;
    const Lock lock = engine().lock();
    exposure_.part = std::make_unique<Part>(mine);
  });
  try {
    parts_ = Parts(communicator, mine, failure, gather);
  } catch (...) {
    withdraw();
    throw;
  }
  if (exposure_.registration) mine.key.note(trace::KeyStep::published);
  counters.add(Counter::windows);
}

Window::~Window() { withdraw(); }

Part Window::expose(const WindowSpec& spec) {
  spec.check();
  mr::Arena& arena = engine().node().arena();
  shared_state_ = arena.allocate(SharedState::bytes(comm_->slots()));
  exposure_.shared_state = new (shared_state_.data()) SharedState;
  exposure_.slots = {exposure_.shared_state->slots(), comm_->slots()};
  exposure_.procs = comm_->procs();
  exposure_.rounds.resize(std::bit_width(comm_->procs().size() - 1));
  exposure_.size = spec.size;
  std::uint64_t skip = 0;
  switch (flavor_) {
    case Flavor::create: exposure_.base = address_of(spec.base); break;
    case Flavor::shared: exposure_.base = address_of(shared_->of(context_.rank)); break;
    case Flavor::dynamic: exposure_.attachments = std::make_unique<Attachments>(); break;
    case Flavor::allocate: skip = allocate(spec);
  }
  const Bounds bounds{exposure_.base, static_cast<Address>(exposure_.base + exposure_.size)};
  const auto on_gpu = admit(bounds, flavor_ == Flavor::create ? system_buffers_only() : !gpu_memory_);
  if (const auto handle = on_gpu ? on_gpu->gpu().handle_of(on_gpu->allocation) : std::nullopt;
      handle && on_gpu->whole) {
    memory_ = arena.allocate(sizeof(IpcExport));
    store(memory_.data(),
          IpcExport{*handle, static_cast<std::uint64_t>(bounds.begin - on_gpu->allocation.begin)});
  }

  const Lock lock = engine().lock();
  Tables& tables = context_.runtime.tables();
  exposure_.allocated = &tables.allocated;
  if (on_gpu) exposure_.gpu_regions.add(bounds, *on_gpu);
  if (flavor_ == Flavor::allocate && !gpu_memory_) tables.allocated.attach(exposure_.base, exposure_.size);
  context_.window = tables.exposures.insert(&exposure_);
  if (comm_->network() != nullptr && exposure_.size != 0) register_memory(on_gpu);
  return {.dynamic = flavor_ == Flavor::dynamic,
          .on_gpu = on_gpu.has_value(),
          .window = context_.window,
          .base = exposure_.base,
          .size = exposure_.size,
          .disp_unit = spec.disp_unit,
          .memory = memory_.place(),
          .skip = skip,
          .shared_state = shared_state_.place(),
          .key = exposure_.registration ? exposure_.registration->key() : mr::KeyDescriptor::none()};
}

/// Gives the bytes that were skipped to align the base.
std::uint64_t Window::allocate(const WindowSpec& spec) {
  const std::uint64_t bytes = spec.size + spec.slack();
  if (spec.kind != mr::MemoryKind::system && spec.size != 0) {
    gpu_memory_ = current_gpu().allocate(spec.kind, bytes);
  } else {
    mr::Arena& arena = engine().node().arena();
    memory_ = comm_->has_local_peers() ? arena.allocate(bytes) : arena.allocate_private(bytes);
  }
  const std::byte* block = gpu_memory_ ? gpu_memory_.get() : memory_.data();
  exposure_.base = address_of(block + spec.skip(block));
  return spec.skip(block);
}

/// Finds where memory is that peers are to reach, and readies the engine for it.
std::optional<MemoryLocation> Window::admit(Bounds bounds, bool in_system_memory) {
  const auto on_gpu = in_system_memory ? std::nullopt : locate_memory(bounds);
  if (!on_gpu) return std::nullopt;
  // One for this rank's own operations too, since a kernel may be waiting for the first of them.
  StagingBuffer::prepare_engine(on_gpu->gpu(), context_.runtime.settings());
  StagingBuffer::borrow(on_gpu->gpu(), context_.runtime.settings());
  return on_gpu;
}

void Window::register_memory(const std::optional<MemoryLocation>& on_gpu) {
  progress::Network& network = *comm_->network();
  const auto device = on_gpu ? on_gpu->device() : std::nullopt;
  if (on_gpu && !(device && network.traits().device_memory)) return;
  try {
    exposure_.registration =
        network.registry().expose({base(), exposure_.size, device}, context_.window, mr::KeyUse::window);
  } catch (const Error& error) {
    const Settings& settings = context_.runtime.settings();
    if (error.code() == Errc::invalid_key || (settings.atomics == AtomicsChoice::provider && !on_gpu) ||
        settings.route == RouteChoice::direct) {
      throw;
    }
    log(LogLevel::warn, "key",
        Fields()
            .add("bytes", exposure_.size)
            .add("hint", concat(error.what(), "; frames will carry all data")));
  }
}

void Window::withdraw() noexcept {
  Runtime& runtime = context_.runtime;
  const Lock lock = engine().lock();
  if (flavor_ == Flavor::allocate && !gpu_memory_ && context_.window != Handle::none)
    runtime.tables().allocated.detach(exposure_.base);
  runtime.tables().exposures.erase(context_.window);
  for (const auto& target : connected_) {
    runtime.tables().replies.erase(target->handle);
    forget_lazy_lock(*target);
    if (target->key) comm_->network()->registry().note_closed(target->part.key);
  }
  exposure_.registration.reset();
  exposure_.leases = {};
}

void Window::require_no_access() {
  require_open();
  if (holds_a_lock()) fail(Errc::sync, "a lock is still held; MPI_Win_unlock is missing");
  last_locked_.store(nullptr, std::memory_order_relaxed);
  switch (epoch()) {
    case Epoch::fence:
      fail(Errc::sync, "operations were issued since the last fence; MPI_Win_fence is missing");
    case Epoch::start: fail(Errc::sync, "an access epoch is still open; MPI_Win_complete is missing");
    case Epoch::lock_all: fail(Errc::sync, "all ranks are still locked; MPI_Win_unlock_all is missing");
    default: break;
  }
}

std::unique_ptr<Error> Window::complete_all(Lock& lock, Completion completion) {
  // Everyone is asked before anyone is waited for.
  std::vector<std::pair<Target*, FlushPoint>> points;
  for (Target* target : context_.dirty) {
    if (completion == Completion::local) target->order_direct_access(target->last_frame());
    const FlushPoint point = target->flush_point(completion);
    if (completion == Completion::local && target->reached(point) && !target->replies.errors.any() &&
        !target->failed())
      continue;
    target->request_ack(point);
    points.emplace_back(target, point);
  }
  std::unique_ptr<Error> first;
  for (const auto& entry : points) {
    auto failure = capture_error([&] { entry.first->await(lock, entry.second); });
    if (!first) first = std::move(failure);
  }
  return first;
}

SharedPart Window::shared_query(std::optional<int> rank) {
  if (flavor_ == Flavor::dynamic) fail(Errc::flavor, "a dynamic window has no memory of its own to share");
  addressed_ = true;
  if (rank) {
    if (*rank < 0 || *rank >= comm_->size()) fail_rank(*rank);
    return shared_part(*rank);
  }
  for (int owner = 0; owner < comm_->size(); ++owner) {
    if (!shared_ && !comm_->slot_of(owner)) continue;
    if (const SharedPart part = shared_part(owner); part.size != 0) return part;
  }
  return shared_part(context_.rank);
}

SharedPart Window::shared_part(int rank) {
  const bool near = engine().node().local_peer(comm_->proc(rank)) != nullptr;
  if (!parts_.gathered()) {
    if (!near && rank != context_.rank) return {};  // Its displacement unit is not worth a connection.
    require_resolved(target(rank));
  }
  const Part& part = parts_.gathered() ? parts_.of(rank) : target(rank).part;
  if (part.size == 0) return {nullptr, 0, part.disp_unit};
  if (shared_) return {shared_->of(rank), part.size, part.disp_unit};
  if (rank == context_.rank) return {base(), part.size, part.disp_unit};
  const std::optional<Address> mapped = near ? target(rank).mapped : std::nullopt;
  return {pointer_to(mapped.value_or(0)), mapped ? part.size : 0, part.disp_unit};
}

void Window::attach(void* base, std::int64_t bytes) {
  if (flavor_ != Flavor::dynamic) fail(Errc::flavor, "memory can be attached only to a dynamic window");
  if (bytes < 0) fail(Errc::size, "the region's size is negative: ", bytes);
  if (base == nullptr && bytes != 0) fail(Errc::argument, "the region's base is null");
  const Bounds bounds{address_of(base),
                      static_cast<Address>(address_of(base) + static_cast<std::uint64_t>(bytes))};
  const auto on_gpu = admit(bounds, system_buffers_only());
  const Lock lock = engine().lock();
  exposure_.attachments->attach(bounds.begin, bytes);
  if (on_gpu) exposure_.gpu_regions.add(bounds, *on_gpu);
}

void Window::detach(const void* base) {
  if (flavor_ != Flavor::dynamic) fail(Errc::flavor, "memory can be detached only from a dynamic window");
  Lock lock = engine().lock();
  const Bounds region = exposure_.attachments->detach(address_of(base));
  exposure_.gpu_regions.remove(region);
  // Closing a key does not stop a write in flight, so the origins must say that they are done.
  std::vector<int> borrowers;
  std::optional<Error> unsafe;
  const auto returned = [&] {
    borrowers.clear();
    exposure_.leases.erase_if([&](const Exposure::Leased& lease) {
      if (std::max(lease.bounds.begin, region.begin) >= std::min(lease.bounds.end, region.end)) return false;
      if (!lease.peer->cut_off()) return borrowers.push_back(lease.rank), false;
      // Nothing can keep a local peer that was stopped within a copy from going on with it.
      const bool revoked = lease.registration && comm_->network()->traits().revokes;
      if (!revoked && lease.peer->failure->code() == Errc::timeout) unsafe = lease.peer->failure;
      return true;
    });
    return borrowers.empty();
  };
  std::optional<TimedWait> timed;
  if (!returned()) timed.emplace(context_, WaitReason::lease, borrowers.front());
  std::optional<StallMonitor> monitor;
  engine().wait(lock, returned, [&] {
    if (!monitor)
      monitor.emplace(context_.runtime, Wait{WaitReason::lease, "transfers to the detached memory"});
    monitor->review(lock, context_, borrowers);
  });
  if (unsafe) throw Error(*unsafe);
}

}  // namespace transom::osc
