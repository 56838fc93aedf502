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
  mr::GpuDriver* driver = mr::GpuWatch::driver();
  mr::Gpu* gpu = driver != nullptr ? driver->current() : nullptr;
  if (gpu == nullptr)
    fail(Errc::gpu, "CUDA memory was asked for, but the thread has no context; call cudaSetDevice first");
  return *gpu;
}

}  // namespace

Window::Window(Runtime& runtime, std::shared_ptr<const Team> team, const Communicator& communicator,
               const WindowSpec& spec)
    : team_(std::move(team)),
      origin_{runtime, *team_, spec.name, team_->rank(),
              [this](Lock& lock, int rank) -> Target& { return reach(lock, rank); }},
      flavor_(spec.flavor),
      buffers_on_host_(spec.buffers_on_host) {
  order_accumulates(spec.accumulate_orders);
  // A dynamic window has no lasting key, so its accumulates are always the CPU's.
  const bool demanded = runtime.settings().atomics == AtomicsChoice::provider;
  if (team_->network() != nullptr && flavor_ != Flavor::dynamic && (demanded || team_->far_apart())) {
    const ProviderAtomics* atomics = runtime.provider_atomics();
    if (atomics != nullptr && atomics->elements() != 0) provider_atomics_ = atomics;
  }
  if (flavor_ == Flavor::shared)
    shared_ = std::make_unique<SharedMemory>(runtime, *team_, communicator, spec);

  // All that can fail comes before the one exchange, which so serves as the agreement too.
  Part mine;
  const bool gather = team_->gathers_parts() || shared_;
  const auto failure = attempt([&] {
    targets_ = TargetTable(team_->size());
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
  control_ = arena.allocate(Control::bytes(team_->seats()));
  exposure_.control = new (control_.data()) Control;
  exposure_.seats = {exposure_.control->seats(), team_->seats()};
  exposure_.cards = team_->cards();
  exposure_.rounds.resize(std::bit_width(team_->cards().size() - 1));
  exposure_.size = spec.size;
  std::uint64_t skip = 0;
  switch (flavor_) {
    case Flavor::create: exposure_.base = address_of(spec.base); break;
    case Flavor::shared: exposure_.base = address_of(shared_->of(origin_.rank)); break;
    case Flavor::dynamic: exposure_.attachments = std::make_unique<Attachments>(); break;
    case Flavor::allocate: skip = allocate(spec);
  }
  const Bounds bounds{exposure_.base, static_cast<Address>(exposure_.base + exposure_.size)};
  const auto on_gpu = admit(bounds, flavor_ == Flavor::create ? buffers_on_host() : !gpu_memory_);
  if (const auto handle = on_gpu ? on_gpu->gpu().handle_of(on_gpu->allocation) : std::nullopt;
      handle && on_gpu->whole) {
    memory_ = arena.allocate(sizeof(Export));
    store(memory_.data(),
          Export{*handle, static_cast<std::uint64_t>(bounds.begin - on_gpu->allocation.begin)});
  }

  const Lock lock = engine().lock();
  Tables& tables = origin_.runtime.tables();
  exposure_.allocated = &tables.allocated;
  if (on_gpu) exposure_.gpu_regions.add(bounds, *on_gpu);
  if (flavor_ == Flavor::allocate && !gpu_memory_) tables.allocated.attach(exposure_.base, exposure_.size);
  origin_.window = tables.exposures.insert(&exposure_);
  if (team_->network() != nullptr && exposure_.size != 0) register_memory(on_gpu);
  return {.dynamic = flavor_ == Flavor::dynamic,
          .on_gpu = on_gpu.has_value(),
          .window = origin_.window,
          .base = exposure_.base,
          .size = exposure_.size,
          .disp_unit = spec.disp_unit,
          .memory = memory_.place(),
          .skip = skip,
          .control = control_.place(),
          .key = exposure_.registration ? exposure_.registration->key() : mr::KeyDescriptor::none()};
}

/// Gives the bytes that were skipped to align the base.
std::uint64_t Window::allocate(const WindowSpec& spec) {
  const std::uint64_t bytes = spec.size + spec.slack();
  if (spec.kind != mr::MemoryKind::system && spec.size != 0) {
    gpu_memory_ = current_gpu().allocate(spec.kind, bytes);
  } else {
    mr::Arena& arena = engine().node().arena();
    memory_ = team_->has_neighbours() ? arena.allocate(bytes) : arena.allocate_private(bytes);
  }
  const std::byte* block = gpu_memory_ ? gpu_memory_.get() : memory_.data();
  exposure_.base = address_of(block + spec.skip(block));
  return spec.skip(block);
}

/// Finds where memory is that peers are to reach, and readies the engine for it.
std::optional<Residence> Window::admit(Bounds bounds, bool known_on_host) {
  const auto on_gpu = known_on_host ? std::nullopt : residence_of(bounds);
  if (!on_gpu) return std::nullopt;
  // One for this rank's own operations too, since a kernel may be waiting for the first of them.
  Stage::prepare_engine(on_gpu->gpu(), origin_.runtime.settings());
  Stage::borrow(on_gpu->gpu(), origin_.runtime.settings());
  return on_gpu;
}

void Window::register_memory(const std::optional<Residence>& on_gpu) {
  progress::Network& network = *team_->network();
  const auto device = on_gpu ? on_gpu->device() : std::nullopt;
  if (on_gpu && !(device && network.traits().device_memory)) return;
  try {
    exposure_.registration =
        network.registry().expose({base(), exposure_.size, device}, origin_.window, mr::KeyUse::window);
  } catch (const Error& error) {
    const Settings& settings = origin_.runtime.settings();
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
  Runtime& runtime = origin_.runtime;
  const Lock lock = engine().lock();
  if (flavor_ == Flavor::allocate && !gpu_memory_ && origin_.window != Handle::none)
    runtime.tables().allocated.detach(exposure_.base);
  runtime.tables().exposures.erase(origin_.window);
  for (const auto& target : contacted_) {
    runtime.tables().answers.erase(target->handle);
    forget_lazy_lock(*target);
    if (target->key) team_->network()->registry().note_closed(target->part.key);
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
  std::vector<std::pair<Target*, Receipt>> receipts;
  for (Target* target : origin_.dirty) {
    if (completion == Completion::local) target->order_bypass(target->last_frame());
    const Receipt receipt = target->receipt(completion);
    if (completion == Completion::local && target->reached(receipt) && !target->answers.errors.any() &&
        !target->failed())
      continue;
    target->solicit(receipt);
    receipts.emplace_back(target, receipt);
  }
  std::unique_ptr<Error> first;
  for (const auto& entry : receipts) {
    auto failure = attempt([&] { entry.first->await(lock, entry.second); });
    if (!first) first = std::move(failure);
  }
  return first;
}

SharedPart Window::shared_query(std::optional<int> rank) {
  if (flavor_ == Flavor::dynamic) fail(Errc::flavor, "a dynamic window has no memory of its own to share");
  addressed_ = true;
  if (rank) {
    if (*rank < 0 || *rank >= team_->size()) fail_rank(*rank);
    return shared_part(*rank);
  }
  for (int owner = 0; owner < team_->size(); ++owner) {
    if (!shared_ && !team_->seat_of(owner)) continue;
    if (const SharedPart part = shared_part(owner); part.size != 0) return part;
  }
  return shared_part(origin_.rank);
}

SharedPart Window::shared_part(int rank) {
  const bool near = engine().node().neighbour(team_->card(rank)) != nullptr;
  if (!parts_.gathered()) {
    if (!near && rank != origin_.rank) return {};  // Its displacement unit is not worth a connection.
    require_charted(target(rank));
  }
  const Part& part = parts_.gathered() ? parts_.of(rank) : target(rank).part;
  if (part.size == 0) return {nullptr, 0, part.disp_unit};
  if (shared_) return {shared_->of(rank), part.size, part.disp_unit};
  if (rank == origin_.rank) return {base(), part.size, part.disp_unit};
  const std::optional<Address> mapped = near ? target(rank).mapped : std::nullopt;
  return {pointer_to(mapped.value_or(0)), mapped ? part.size : 0, part.disp_unit};
}

void Window::attach(void* base, std::int64_t bytes) {
  if (flavor_ != Flavor::dynamic) fail(Errc::flavor, "memory can be attached only to a dynamic window");
  if (bytes < 0) fail(Errc::size, "the region's size is negative: ", bytes);
  if (base == nullptr && bytes != 0) fail(Errc::argument, "the region's base is null");
  const Bounds bounds{address_of(base),
                      static_cast<Address>(address_of(base) + static_cast<std::uint64_t>(bytes))};
  const auto on_gpu = admit(bounds, buffers_on_host());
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
      // Nothing can keep a neighbour that was stopped within a copy from going on with it.
      const bool revoked = lease.registration && team_->network()->traits().revokes;
      if (!revoked && lease.peer->failure->code() == Errc::timeout) unsafe = lease.peer->failure;
      return true;
    });
    return borrowers.empty();
  };
  std::optional<TimedWait> timed;
  if (!returned()) timed.emplace(origin_, Subject::lease, borrowers.front());
  std::optional<Vigil> vigil;
  engine().wait(lock, returned, [&] {
    if (!vigil) vigil.emplace(origin_.runtime, Wait{Subject::lease, "transfers to the detached memory"});
    vigil->review(lock, origin_, borrowers);
  });
  if (unsafe) throw Error(*unsafe);
}

}  // namespace transom::osc
