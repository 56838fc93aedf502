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
  if (!target.key && !target.part.dynamic) return Route::frames;
  switch (target.runtime().settings().route) {
    case RouteChoice::direct: return Route::direct;
    case RouteChoice::frames: return Route::frames;
    default: return block >= kDirectBlockBytes ? Route::direct : Route::frames;
  }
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
