#include "osc/routes/routes.h"

namespace transom::osc {

void issue(Target& target, const Operation& operation) {
  TRANSOM_ASSERT(engine_unlocked() && target.paths.resolved);
  // A route that declines may have moved part of the data. To move that again does no harm.
  switch (choose_route(target.paths.traits, operation)) {
    case RouteKind::mapped: return issue_mapped(target, operation);
    case RouteKind::atomics: return issue_atomics(target, operation);
    case RouteKind::cma:
      if (issue_cma(target, operation)) return;
      break;
    case RouteKind::direct:
      if (issue_direct(target, operation)) return;
      break;
    case RouteKind::frames: break;
  }
  issue_frames(target, operation);
}

}  // namespace transom::osc
