#include "races/model/hint.h"

#include "base/text.h"

namespace transom::races {

bool comes_first(const Access& a, const Access& b) noexcept {
  if ((a.role == Role::program) != (b.role == Role::program)) return b.role == Role::program;
  if (a.begin.event.agent == b.begin.event.agent) return a.operation < b.operation;
  if (a.begin.follows(b.begin.event)) return false;
  return b.begin.follows(a.begin.event) || a.begin.event.agent < b.begin.event.agent;
}

std::string hint_for(const Access& first, const Access& second, bool same_rank) {
  const std::string_view earlier = first.call.view();
  const std::string_view later = second.call.view();
  const bool same_agent = first.begin.event.agent == second.begin.event.agent;
  if (first.atomic && second.atomic) {
    return "accumulates are atomic only on the same elements of the same basic datatype; use one datatype, "
           "or put "
           "MPI_Win_flush or a fence between them";
  }
  if (first.role == Role::buffer && (same_agent || first.end.tick == Event().tick)) {
    return concat("the ", later, " uses the buffer of the ", earlier, " before that is complete; first call ",
                  "MPI_Win_flush_local, wait for its request, or close the epoch");
  }
  if (same_agent) {
    return concat("the ", earlier, " is not complete at its target before the ", later,
                  "; call MPI_Win_flush or ", "close the epoch between them",
                  first.writes ? ", since a local flush is not enough" : "");
  }
  if (same_rank) {
    return concat("nothing orders the two threads; complete the ", earlier,
                  ", and then pass a barrier or a lock between the threads");
  }
  if (first.role == Role::target && second.begin.follows(first.begin.event)) {
    return concat("the ranks synchronise after the ", earlier, " is called, but before it is complete; call ",
                  "MPI_Win_flush or MPI_Win_unlock ahead of that, or MPI_Win_wait ahead of the ", later);
  }
  return concat("nothing orders the ", earlier, " and the ", later,
                "; put MPI_Win_fence between them, or a flush ",
                "and then a barrier or a message, or hold an exclusive lock for each");
}

}  // namespace transom::races
