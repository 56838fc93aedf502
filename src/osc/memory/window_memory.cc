#include "osc/memory/window_memory.h"

#include <algorithm>

#include "mr/gpu/detector.h"
#include "osc/diagnostics/instrument.h"
#include "osc/diagnostics/stall_monitor.h"
#include "osc/gpu/ipc_mapping.h"
#include "osc/gpu/nic_flush.h"
#include "osc/gpu/staging_buffer.h"
#include "osc/handlers/leases.h"

namespace transom::osc {

WindowMemory::WindowMemory(WindowContext& context, const Communicator& communicator, const WindowSpec& spec)
    : context_(context), addresses_given_(context.flavor == Flavor::shared) {
  if (context.flavor == Flavor::shared)
    shared_ = std::make_unique<SharedMemory>(context.runtime, context.comm, communicator, spec);
}

Part WindowMemory::expose(const WindowSpec& spec, bool on_request) {
  spec.check();
  const CommContext& comm = context_.comm;
  mr::Arena& arena = context_.engine().node().arena();
  shared_state_ = arena.allocate(SharedState::bytes(comm.slots()));
  exposure_.shared_state = new (shared_state_.data()) SharedState;
  exposure_.slots = {exposure_.shared_state->slots(), comm.slots()};
  exposure_.procs = comm.procs();
  exposure_.rounds.resize(comm.barrier_plan().rounds);
  exposure_.size = spec.size;
  std::uint64_t skip = 0;
  switch (context_.flavor) {
    case Flavor::create: exposure_.base = address_of(spec.base); break;
    case Flavor::shared: exposure_.base = address_of(shared_->of(context_.rank)); break;
    case Flavor::dynamic: exposure_.attachments = std::make_unique<Attachments>(); break;
    case Flavor::allocate: skip = allocate(spec);
  }
  const Bounds bounds{exposure_.base, static_cast<Address>(exposure_.base + exposure_.size)};
  const auto on_gpu =
      admit(bounds, context_.flavor == Flavor::create ? spec.system_buffers_only : !gpu_memory_);
  if (on_gpu && on_gpu->whole && comm.has_local_peers()) export_to_local_peers(on_gpu->allocation);
  if (context_.flavor == Flavor::create && exposure_.size != 0 && !on_gpu)
    heap_block_ = context_.runtime.heap().find(exposure_.base, exposure_.size);
  mr::Place place = block_.place();
  if (heap_block_) {
    const std::uint64_t offset = exposure_.base - address_of(heap_block_->data());
    place = heap_block_->place_around(offset, exposure_.size);
    skip = heap_block_->place().offset + offset - place.offset;
  }

  Lock lock = context_.engine().lock();
  Tables& tables = context_.runtime.tables();
  exposure_.allocated = &tables.allocated;
  if (on_gpu) exposure_.gpu_regions.add(bounds, *on_gpu);
  if (in_arena()) tables.allocated.attach(exposure_.base, exposure_.size);
  context_.window = tables.exposures.insert(&exposure_);
  if (comm.network() != nullptr) {
    const Unlocked unlocked(lock);  // No other rank knows the handle yet.
    if (exposure_.size != 0) exposure_.registration = register_memory(on_gpu);
    if (context_.provider_locks) exposure_.provider_lock = register_lock();
  }
  const Part part{.dynamic = context_.flavor == Flavor::dynamic,
                  .on_gpu = on_gpu.has_value(),
                  .single_elements = spec.single_elements,
                  .needs_flush = on_gpu && on_gpu->gpu().device().needs_flush,
                  .window = context_.window,
                  .base = exposure_.base,
                  .size = exposure_.size,
                  .disp_unit = spec.disp_unit,
                  .memory = place,
                  .skip = skip,
                  .shared_state = shared_state_.place(),
                  .key = exposure_.registration ? exposure_.registration->key() : mr::KeyDescriptor::none()};
  if (on_request) exposure_.part = std::make_unique<Part>(part);
  return part;
}

/// Returns the bytes that were skipped to align the base.
std::uint64_t WindowMemory::allocate(const WindowSpec& spec) {
  const std::uint64_t bytes = spec.size + spec.slack();
  if (spec.memory.kind != mr::MemoryKind::system && spec.size != 0) {
    gpu_memory_ =
        WatchedGpu(mr::GpuDetector::gpu_for(spec.memory), gpu_limits()).allocate(spec.memory.kind, bytes);
  } else {
    mr::Arena& arena = context_.engine().node().arena();
    block_ = context_.comm.has_local_peers() ? arena.allocate(bytes) : arena.allocate_private(bytes);
  }
  const std::byte* block = gpu_memory_ ? gpu_memory_.get() : block_.data();
  exposure_.base = address_of(block + spec.skip(block));
  return spec.skip(block);
}

void WindowMemory::export_to_local_peers(const mr::Allocation& allocation) {
  const std::optional<mr::IpcHandle> handle = WatchedGpu(*allocation.gpu, gpu_limits()).handle_of(allocation);
  if (!handle) return;
  block_ = context_.engine().node().arena().allocate(sizeof(IpcExport));
  store(block_.data(), IpcExport{*handle, static_cast<std::uint64_t>(exposure_.base - allocation.begin),
                                 allocation.gpu->device().vendor});
}

/// Locates memory that peers are to reach and, if that is on a GPU, readies the engine for it.
std::optional<MemoryLocation> WindowMemory::admit(Bounds bounds, bool in_system_memory) {
  const auto on_gpu = in_system_memory ? std::nullopt : locate_memory(bounds);
  if (!on_gpu) return std::nullopt;
  StagingBuffer::prepare_engine(on_gpu->gpu(), gpu_limits());
  // This rank's own operations get a buffer now too, since a kernel may be waiting for the first of them.
  StagingBuffer::borrow(on_gpu->gpu(), gpu_limits());
  if (const progress::Network* network = context_.comm.network();
      network != nullptr && network->traits().device_memory)
    prepare_nic_flush(on_gpu->gpu(), gpu_limits());
  return on_gpu;
}

std::unique_ptr<mr::Registration> WindowMemory::register_memory(
    const std::optional<MemoryLocation>& on_gpu) const {
  progress::Network& network = *context_.comm.network();
  const auto device = on_gpu ? on_gpu->device() : std::nullopt;
  if (on_gpu && !(device && network.traits().device_memory)) return nullptr;
  try {
    return network.registry().expose({base(), exposure_.size, device}, context_.window, mr::KeyUse::window);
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
    return nullptr;
  }
}

std::unique_ptr<Exposure::RegisteredLock> WindowMemory::register_lock() const {
  auto lock = std::make_unique<Exposure::RegisteredLock>();
  lock->registration = context_.comm.network()->registry().expose({&lock->words, sizeof lock->words},
                                                                  context_.window, mr::KeyUse::lock);
  return lock;
}

void WindowMemory::await_copies(Lock& lock) {
  const GpuBatch& batch = context_.runtime.dispatcher().gpu();
  const std::uint64_t ticket = batch.ticket_for(exposure_);
  // The batch reports a stall by itself.
  context_.engine().wait(
      lock, [&] { return ticket == 0 || batch.ticket_for(exposure_) != ticket; }, [] {});
}

void WindowMemory::withdraw() noexcept {
  Tables& tables = context_.runtime.tables();
  if (in_arena() && context_.window != Handle::none) tables.allocated.detach(exposure_.base);
  tables.exposures.erase(context_.window);
  exposure_.registration.reset();
  exposure_.provider_lock.reset();
  exposure_.leases.reset();
  exposure_.kept_regions.reset();
  context_.runtime.dispatcher().gpu().forget(exposure_);
}

void WindowMemory::abandon() {
  exposure_.shared_state->freed = true;
  shared_state_.abandon();
  if (exposure_.counters) exposure_.counters->block.abandon();
  block_.abandon();
  if (shared_) shared_->abandon();
  if (heap_block_) std::ignore = new std::shared_ptr(heap_block_);
  if (gpu_memory_) std::ignore = new mr::GpuMemory(gpu_memory_);
}

void WindowMemory::attach(void* base, std::int64_t bytes, bool in_system_memory) {
  if (context_.flavor != Flavor::dynamic)
    fail(Errc::flavor, "memory can be attached only to a dynamic window");
  if (bytes < 0) fail(Errc::size, "the region's size is negative: ", bytes);
  if (base == nullptr && bytes != 0) fail(Errc::argument, "the region's base is null");
  const Bounds bounds{address_of(base),
                      static_cast<Address>(address_of(base) + static_cast<std::uint64_t>(bytes))};
  const auto on_gpu = admit(bounds, in_system_memory);
  const Lock lock = context_.engine().lock();
  exposure_.attachments->attach(bounds.begin, bytes);
  if (on_gpu) exposure_.gpu_regions.add(bounds, *on_gpu);
}

void WindowMemory::detach(const void* base, RankLookup& ranks) {
  if (context_.flavor != Flavor::dynamic)
    fail(Errc::flavor, "memory can be detached only from a dynamic window");
  Lock lock = context_.engine().lock();
  const Bounds region = exposure_.attachments->detach(address_of(base));
  exposure_.gpu_regions.remove(region);
  recall_leases(context_.runtime.streams(), exposure_, context_.window, region);
  await_copies(lock);
  // Closing a key does not stop a write in flight, so the origins must say that they are done.
  std::vector<int> borrowers;
  std::optional<Error> unsafe;
  const auto returned = [&] {
    borrowers.clear();
    exposure_.leases->erase_if([&](const Exposure::Leased& lease) {
      if (std::max(lease.bounds.begin, region.begin) >= std::min(lease.bounds.end, region.end)) return false;
      if (!lease.peer->cut_off()) return borrowers.push_back(lease.rank), false;
      // Nothing can keep a local peer that was stopped within a copy from going on with that copy.
      const bool revoked = lease.registration && context_.comm.network()->traits().revokes;
      if (!revoked && lease.peer->failure->code() == Errc::timeout) unsafe = lease.peer->failure;
      return true;
    });
    const auto kept =
        region.bytes() != 0 ? exposure_.kept_regions->find(region.begin) : exposure_.kept_regions->end();
    if (kept == exposure_.kept_regions->end()) return borrowers.empty();
    if (!borrowers.empty() || kept->second.registering) return false;
    exposure_.kept_regions->erase(kept);
    return true;
  };
  std::optional<TimedWait> timed;
  if (!returned() && !borrowers.empty()) timed.emplace(context_, WaitReason::lease, borrowers.front());
  std::optional<StallMonitor> monitor;
  context_.engine().wait(lock, returned, [&] {
    if (!monitor)
      monitor.emplace(context_.runtime, Wait{WaitReason::lease, "transfers to the detached memory"});
    monitor->review(lock, ranks, borrowers);
  });
  if (unsafe) throw Error(*unsafe);
}

void WindowMemory::require_attached(const Buffer& buffer) {
  const Lock lock = context_.engine().lock();
  Cursor cursor(buffer);
  for (std::uint64_t left = buffer.bytes(); left != 0;) {
    const Run run = cursor.take(left);
    if (!exposure_.holds(run)) {
      fail(Errc::range, "the memory at ", Hex{static_cast<std::uint64_t>(run.offset)},
           " is not attached to the window");
    }
    left -= run.bytes();
  }
}

}  // namespace transom::osc
