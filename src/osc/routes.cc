#include "osc/routes.h"

#include <algorithm>

namespace transom::osc {
namespace {

// Below these sizes, two more copies cost less than a system call or a post for each block.
constexpr std::uint64_t kCmaBytes = 8 * kKiB;
constexpr std::uint64_t kCmaBlockBytes = 4 * kKiB;
constexpr std::uint64_t kDirectBlockBytes = 32 * kKiB;

enum class Route : std::uint8_t { mapped, cma, frames, direct };

Route choose(const Target& target, const Operation& operation) {
  if (target.mapped) return Route::mapped;
  // All of an origin's accumulates share one stream, which is what keeps them in order.
  if (accumulates(operation.kind)) return Route::frames;

  const std::uint64_t block =
      std::min({operation.bytes, operation.target.block_bytes(), operation.local().block_bytes()});
  if (const mr::Neighbour* neighbour = target.peer->neighbour) {
    return neighbour->attachable() && operation.bytes >= kCmaBytes && block >= kCmaBlockBytes ? Route::cma
                                                                                              : Route::frames;
  }
  if (target.key_failure) throw Error(*target.key_failure);
  const RouteChoice choice = target.runtime().settings().route;
  if (choice == RouteChoice::frames || (!target.key && !target.part.dynamic)) return Route::frames;
  const fabric::Traits& traits = target.runtime().streams().network()->traits();
  if (operation.kind == Kind::put && traits.write_bytes == 0) return Route::frames;
  if (choice == RouteChoice::direct || block >= kDirectBlockBytes) return Route::direct;
  // A NIC reads without the target's CPU. That pays unless the buffer would have to be registered.
  const bool by_nic =
      !traits.software && operation.kind == Kind::get && target.key && block == operation.bytes;
  return by_nic && (!traits.local_registration || block <= progress::Lane::kSlotBytes) ? Route::direct
                                                                                       : Route::frames;
}

}  // namespace

void issue(Target& target, const Operation& operation) {
  const Route route = choose(target, operation);
  if (route == Route::mapped) return issue_mapped(target, operation);
  if (route == Route::cma && issue_cma(target, operation)) return;
  if (route == Route::direct && issue_direct(target, operation)) return;
  issue_frames(target, operation);
}

}  // namespace transom::osc
