#include "races/calls/collectives.h"

#include "races/calls/requests.h"

namespace transom::races {
namespace {

/// The clocks of one collective, on their way.
struct Passage {
  Passage(Checker& checker, Word comm, Flow flow, int root) : own(checker.timeline.release()), others(own) {
    const auto count = static_cast<int>(own.size());
    const Word type = abi.MPI_INT64_T;
    switch (flow) {
      case Flow::all:
        call<"PMPI_Iallreduce">(own.data(), others.data(), count, type, abi.MPI_MAX, comm, &request);
        break;
      case Flow::from_root: call<"PMPI_Ibcast">(others.data(), count, type, root, comm, &request); break;
      case Flow::to_root:
        call<"PMPI_Ireduce">(own.data(), others.data(), count, type, abi.MPI_MAX, root, comm, &request);
        break;
      case Flow::prefix:
        call<"PMPI_Iscan">(own.data(), others.data(), count, type, abi.MPI_MAX, comm, &request);
        break;
    }
  }

  void finish(Checker& checker) {
    if (request != 0) checker.mailbox.wait(request);
    checker.timeline.acquire(others);
  }

  VectorClock own;
  VectorClock others;
  HandleSlot request = 0;  ///< Stays zero if the call fails, as the program's own then will.
};

void order(Checker& checker, Word comm, const Members& members, Flow flow, int root = 0) {
  if (members.foreign) return checker.stop_following(Tally::other_jobs, /*for_good=*/false);
  if (flow == Flow::all && !members.inter) return checker.courier.checkpoint(comm, members);
  Passage(checker, comm, flow, root).finish(checker);
}

}  // namespace

int collective(Checker& checker, const Call& call, Flow flow, int comm_at, bool blocking) {
  const Word handle = call.handle(comm_at);
  const std::shared_ptr<Communicator> comm = checker.communicators.find(handle);
  if (!comm) return call.forward();
  const int root = flow == Flow::from_root || flow == Flow::to_root ? call.integer(comm_at - 1) : 0;
  if (blocking) {
    order(checker, handle, *comm->members, flow, root);
    checker.reporter.flush();
    return call.forward();
  }
  const auto passage =
      comm->members->foreign ? nullptr : std::make_shared<Passage>(checker, handle, flow, root);
  const auto finish = [&checker, passage](Follower::Outcome /*outcome*/, const void* /*status*/) {
    return passage ? passage->finish(checker) : checker.stop_following(Tally::other_jobs, /*for_good=*/false);
  };
  const int code = call.forward();
  if (code == abi.MPI_SUCCESS) {
    follow_request(call.word(comm_at + 1), {finish});
  } else {
    finish(Follower::Outcome::failed, nullptr);
  }
  return code;
}

int constructor(Checker& checker, const Call& call, int parent_at, int new_at) {
  const auto parent = parent_at >= 0 ? checker.communicators.find(call.handle(parent_at)) : nullptr;
  if (parent) order(checker, call.handle(parent_at), *parent->members, Flow::all);
  // An intercommunicator's groups have different parents.
  const bool inherits = parent && !std::string_view(call.name()).starts_with("MPI_Intercomm_create");
  const std::uint64_t lineage = inherits && new_at >= 0 ? Communicators::next_lineage(*parent) : 0;
  const int code = call.forward();
  if (code != abi.MPI_SUCCESS || new_at < 0) return code;
  const Word handle = abi.handle_at(call.word(new_at));
  const std::shared_ptr<Communicator> made = checker.communicators.find(handle, lineage);
  if (!made || inherits) return code;
  order(checker, handle, *made->members, Flow::all);
  if (!made->members->foreign) made->context = checker.communicators.agree_on_context(handle);
  return code;
}

/// The duplicate gets its context from the parent's attribute, so all ranks must have that.
int on_idup(Checker& checker, const Call& call) {
  checker.communicators.find(call.handle(0));
  return call.forward();
}

int on_persistent_collective(Checker& checker, const Call& call) {
  checker.stop_following(Tally::persistent_collectives, /*for_good=*/true);
  return call.forward();
}

/// The program may be giving up over the very race that is still held back.
int on_abort(Checker& checker, const Call& call) {
  checker.mailbox.poll();
  checker.memory.history.settle(/*all=*/true);
  checker.reporter.flush();
  return call.forward();
}

}  // namespace transom::races
