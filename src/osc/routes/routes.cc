#include "osc/routes/routes.h"

#include <algorithm>

namespace transom::osc {
namespace {

// Below these sizes, two more copies cost less than a system call or a post for each block.
constexpr std::uint64_t kCmaBytes = 8 * kKiB;
constexpr std::uint64_t kCmaBlockBytes = 4 * kKiB;
constexpr std::uint64_t kDirectBlockBytes = 32 * kKiB;

std::uint64_t block_bytes(const Operation& operation) noexcept {
  return std::min({operation.bytes, operation.target.block_bytes(), operation.local().block_bytes()});
}

bool suits_cma(const Target& target, const Operation& operation) noexcept {
  const mr::LocalPeer* local_peer = target.peer->local_peer;
  return local_peer != nullptr && operation.bytes >= kCmaBytes && block_bytes(operation) >= kCmaBlockBytes &&
         local_peer->attachable() && !target.part.on_gpu;
}

std::uint64_t fast_bytes(const Target& target) {
  if (target.mapped) return UINT64_MAX;
  if (target.peer->local_peer != nullptr) return kCmaBytes - 1;
  const progress::Network* network = target.runtime().streams().network();
  if (network == nullptr || target.key_failure) return 0;
  const RouteChoice choice = target.runtime().settings().route;
  const bool in_frames =
      choice == RouteChoice::frames || (choice == RouteChoice::automatic && !network->traits().offload.read);
  return in_frames ? std::min(target.peer->payload, kDirectBlockBytes - 1) : 0;
}

}  // namespace

/// The stores release all else that has been found: the fast paths ask for nothing more.
void set_fast_limits(Target& target) {
  if (target.part.on_gpu && target.shared_state != nullptr) return;
  target.size = target.part.size;
  target.disp_unit = target.part.disp_unit;
  target.fast_bytes.store(fast_bytes(target), std::memory_order_release);
  if (target.nic_accumulates) return;
  target.fast_accumulate_bytes.store(target.mapped ? kAccumulateBytes : target.peer->payload,
                                     std::memory_order_release);
}

bool suits_direct(const Target& target, const Operation& operation) {
  if (target.peer->local_peer != nullptr) return false;
  if (target.key_failure) throw Error(*target.key_failure);
  const RouteChoice choice = target.runtime().settings().route;
  if (choice == RouteChoice::frames || (!target.key && !target.part.dynamic)) return false;
  const fabric::Traits& traits = target.runtime().streams().network()->traits();
  if (operation.opcode == Opcode::put && traits.write_bytes == 0) return false;
  const MemoryLocation* gpu = operation.local_gpu;
  if ((gpu != nullptr || target.part.on_gpu) && !traits.device_memory) return false;
  if (gpu != nullptr && !gpu->device()) return false;
  const std::uint64_t block = block_bytes(operation);
  if (choice == RouteChoice::direct) return true;
  // What a NIC's provider emulates waits for the target's polls as a frame does, but does not wake it.
  const bool offloaded = operation.opcode == Opcode::put ? traits.offload.write : traits.offload.read;
  if (block >= kDirectBlockBytes) return offloaded || traits.software;
  if (!offloaded || !target.key || block != operation.bytes) return false;
  // A NIC reads without the target's CPU. That pays unless the buffer would have to be registered.
  return gpu == nullptr && operation.opcode == Opcode::get &&
         (!traits.local_registration || block <= progress::RmaEndpoint::kSlotBytes);
}

void issue_for_cpu(Target& target, const Operation& operation) {
  if (target.mapped) return issue_mapped(target, operation);
  // All of an origin's accumulates share one stream, which is what keeps them in order.
  if (!accumulates(operation.opcode)) {
    if (suits_cma(target, operation) && issue_cma(target, operation)) return;
    if (suits_direct(target, operation) && issue_direct(target, operation)) return;
  }
  issue_frames(target, operation);
}

void issue(Target& target, const Operation& operation) {
  if (target.nic_accumulates && accumulates(operation.opcode)) {
    const ProviderAtomics& atomics = *target.runtime().provider_atomics();
    if (atomics.limit(operation.element()) != 0) return issue_atomics(target, operation, atomics);
  }
  issue_for_cpu(target, operation);
}

}  // namespace transom::osc
