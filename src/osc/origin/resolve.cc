// Resolving a target: getting its Part, and filling in its TargetPaths.

#include "osc/origin/target_table.h"

namespace transom::osc {
namespace {

/// A rank whose key is refused can still be synchronised with, so that the window can be freed.
void accept_key(Target& target) {
  const Part& part = target.part;
  const CommContext& comm = target.context().comm;
  const progress::ProcInfo& proc = comm.proc(target.rank);
  const auto failure = capture_error([&] {
    target.paths.key = comm.network()->registry().accept(
        part.key, {proc.world_rank, part.window, mr::KeyUse::window, part.size});
  });
  if (failure) target.paths.key_failure = std::make_unique<Error>(failure->with(proc.fields()));
}

KeyState key_state_of(const Target& target) noexcept {
  if (target.paths.key_failure) return KeyState::refused;
  if (target.paths.key) return KeyState::valid;
  return target.part.dynamic ? KeyState::leased : KeyState::none;
}

std::uint32_t nic_elements_of(const Target& target) noexcept {
  // A NIC is slow at long vectors, cxi taking one element at a time. Unasked, it gets only memory that
  // is too small for them: that of counters, locks and queues.
  constexpr std::uint64_t kMaxCounterBytes = 64 * kKiB;
  const ProviderAtomics* atomics = target.context().provider_atomics;
  const Part& part = target.part;
  if (atomics == nullptr || part.on_gpu || part.key == mr::KeyDescriptor::none()) return 0;
  if (part.single_elements) return atomics->elements();
  if (target.runtime().settings().atomics == AtomicsChoice::provider) return atomics->whole_elements();
  return part.size <= kMaxCounterBytes ? atomics->words() : 0;
}

PathTraits traits_of(const Target& target) noexcept {
  const progress::Peer* peer = target.channel.peer;
  PathTraits path{.distance = target.own()                  ? Distance::self
                              : peer->local_peer != nullptr ? Distance::local
                                                            : Distance::remote,
                  .mapped = target.paths.mapped.has_value(),
                  .on_gpu = target.part.on_gpu,
                  .key = key_state_of(target),
                  .setting = target.runtime().settings().route,
                  .nic_elements = nic_elements_of(target),
                  .payload = peer != nullptr ? static_cast<std::uint32_t>(peer->payload) : 0};
  if (const progress::Network* network = target.channel.streams().network()) {
    const fabric::Traits& provider = network->traits();
    path.offload = provider.offload;
    path.software = provider.software;
    path.confirms_writes = provider.write_bytes != 0;
    path.offload.write &= provider.write_bytes >= progress::RmaEndpoint::kSlotBytes;
    path.device_memory = provider.device_memory;
  }
  if (const Settings& settings = target.runtime().settings(); settings.route == RouteChoice::automatic) {
    path.small_bytes = static_cast<std::uint32_t>(settings.small_bytes);
    path.burst = settings.burst;
  }
  return path;
}

}  // namespace

/// Several threads may ask at once. The first to get its reply resolves the target.
void TargetTable::ask_for_part(Target& target) {
  Part part;
  Lock lock = context_.engine().lock();
  target.health.require_alive(lock);
  const Handle read = target.channel.expect(sizeof part, address_of(&part));
  store(target.channel.append_sync(Opcode::ask_part), read);
  counters.add(Counter::part_lookups);
  target.await_reply(lock, read, "the description of the target's memory");
  lock.unlock();

  const std::lock_guard guard(connect_mutex_);
  if (target.paths.resolved) return;
  lock.lock();
  parts_.of(target.rank) = part;
  lock.unlock();
  resolve(target);
}

/// Needs the connect mutex.
void TargetTable::resolve(Target& target) {
  TRANSOM_ASSERT(engine_unlocked());
  TargetPaths& paths = target.paths;
  if (target.own()) {
    paths.shared_state = memory_.exposure().shared_state;
    if (!target.part.on_gpu) paths.mapped = address_of(memory_.base());
  } else if (mr::LocalPeer* local_peer = target.channel.peer->local_peer) {
    if (const auto failure = capture_error([&] { map_local_peer(target, *local_peer); })) {
      if (local_peer->alive()) throw Error(*failure);
      const Lock lock = context_.engine().lock();
      context_.runtime.streams().note_death(*target.channel.peer, {});
    }
  }

  const Lock lock = context_.engine().lock();
  if (paths.shared_state != nullptr) {
    paths.slot = paths.shared_state->slots() + context_.comm.slot();
    if (!context_.provider_locks) paths.lock_method = LockMethod::shm;
  }
  if (context_.comm.network() != nullptr && target.part.key != mr::KeyDescriptor::none()) accept_key(target);
  paths.traits = traits_of(target);
  paths.offloaded = paths.traits.offloaded();
  paths.by_nic = paths.offloaded.rma();
  paths.size = target.part.dynamic && !paths.mapped ? INT64_MAX : target.part.size;
  paths.disp_unit = target.part.disp_unit;
  // Each release store publishes all of the above: the fast path acquires only its limit.
  const FastLimits limits = fast_limits(paths.traits);
  paths.fast_bytes.store(limits.put_and_get, std::memory_order_release);
  paths.fast_accumulate_bytes.store(limits.accumulate, std::memory_order_release);
  paths.resolved.store(true, std::memory_order_release);
}

void TargetTable::map_local_peer(Target& target, mr::LocalPeer& local_peer) {
  const Part& part = target.part;
  TargetPaths& paths = target.paths;
  paths.shared_state_view = local_peer.map(part.shared_state);
  if (const SharedMemory* shared = memory_.shared()) {
    paths.mapped = address_of(shared->of(target.rank));
  } else if (part.memory.bytes != 0 && part.on_gpu) {
    paths.ipc = std::make_unique<IpcMapping>(load<IpcExport>(local_peer.map(part.memory).data), local_peer);
  } else if (part.memory.bytes != 0) {
    // A created window does without, as one on any other memory must.
    const auto failure = capture_error([&] { paths.memory_view = local_peer.map(part.memory); });
    if (failure && context_.flavor != Flavor::create) throw Error(*failure);
    if (!failure) paths.mapped = address_of(paths.memory_view.data + part.skip);
  }
  paths.shared_state = reinterpret_cast<SharedState*>(paths.shared_state_view.data);
}

}  // namespace transom::osc
