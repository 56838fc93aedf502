#include "races/calls/one_sided.h"

#include "races/calls/requests.h"

namespace transom::races {
namespace {

using Window = std::shared_ptr<WindowState>;

/// Returns the position of the argument after those that it has read.
int read_operation(const Call& call, Verb verb, Operation& into) {
  const auto data = [&](int at) {
    return Operation::Data{call.address(at), call.count(at + 1), call.handle(at + 2)};
  };
  const auto item = [&](int at, int type_at) {
    return Operation::Data{call.address(at), 1, call.handle(type_at)};
  };
  const auto reduce = [&](int op_at, const Operation::Data& operand) {
    into.atomic = true;
    into.writes = call.handle(op_at) != abi.MPI_NO_OP;
    if (into.writes) into.sources[0] = operand;
    return op_at + 1;
  };
  const int rank_at = verb == Verb::get_accumulate ? 6 : verb == Verb::compare_and_swap ? 4 : 3;
  into.rank = call.integer(rank_at);
  into.target = verb < Verb::fetch_and_op ? data(rank_at + 1) : item(rank_at + 1, rank_at - 1);
  switch (verb) {
    case Verb::put: return into.writes = true, into.sources[0] = data(0), 7;
    case Verb::get: return into.result = data(0), 7;
    case Verb::accumulate: return reduce(7, data(0));
    case Verb::get_accumulate: return into.result = data(3), reduce(10, data(0));
    case Verb::fetch_and_op: return into.result = item(1, 2), reduce(5, item(0, 2));
    default:
      into.writes = into.atomic = true;
      into.sources = {item(0, 3), item(1, 3)};
      return into.result = item(2, 3), 6;
  }
}

int create(Checker& checker, const Call& call, int comm_at, int window_at,
           const std::function<WindowState::Part()>& own, bool shared = false) {
  const std::shared_ptr<Communicator> comm = checker.communicators.find(call.handle(comm_at));
  const int code = call.forward();
  if (code != abi.MPI_SUCCESS || !comm) return code;
  if (comm->members->foreign) return checker.stop_following(Tally::other_jobs, /*for_good=*/true), code;
  const Window window =
      checker.windows.add(abi.handle_at(call.word(window_at)), call.handle(comm_at), *comm, own(), shared);
  checker.courier.checkpoint(window->comm->handle(), *window->members);
  return code;
}

int allocate(Checker& checker, const Call& call, bool shared) {
  return create(
      checker, call, 3, 5,
      [&] {
        return WindowState::Part{*call.pointer<Address>(4), call.address(0), call.count(1)};
      },
      shared);
}

/// Forwards the call, and then takes the step if that has succeeded on a window that is checked.
int then(Checker& checker, const Call& call, int window_at, const std::function<void(WindowState&)>& step) {
  const Window window = checker.windows.find(call.handle(window_at));
  const int code = call.forward();
  if (window && code == abi.MPI_SUCCESS) step(*window);
  return code;
}

/// The checker's own flush, of one rank or of all. An error comes from the program's call.
int flush_with_lock(const WindowState& window, std::optional<int> rank) {
  return rank ? races::call<"PMPI_Win_flush">(*rank, window.handle)
              : races::call<"PMPI_Win_flush_all">(window.handle);
}

int flush(const WindowState& window, std::optional<int> rank) {
  const Unlocked unlocked;
  return flush_with_lock(window, rank);
}

int lock(Checker& checker, const Call& call, std::optional<int> rank, int asserts_at,
         WindowState::Lock kind) {
  if ((call.integer(asserts_at) & abi.MPI_MODE_NOCHECK) != 0) kind = WindowState::Lock::unchecked;
  int flushed = abi.MPI_SUCCESS;
  const int code = then(checker, call, asserts_at + 1, [&](WindowState& window) {
    const std::optional<int> target = rank ? window.world_rank(*rank) : std::nullopt;
    if (rank && !target) return;
    // A lock may be taken lazily, but its last holder's clock can be read only once it is held.
    if (kind != WindowState::Lock::unchecked) flushed = flush(window, rank);
    checker.epochs.locked(window, target, kind);
  });
  return code != abi.MPI_SUCCESS ? code : flushed;
}

int unlock(Checker& checker, const Call& call, std::optional<int> rank, int window_at) {
  const Window window = checker.windows.find(call.handle(window_at));
  const std::optional<int> target = window && rank ? window->world_rank(*rank) : std::nullopt;
  if (!window || (rank && !target) || !Epochs::holds(*window, target)) return call.forward();
  // What the epoch has learnt by its atomics must reach the next holder too.
  const int flushed = Operations::awaits_signal(*window, target) ? flush(*window, rank) : abi.MPI_SUCCESS;
  checker.epochs.unlocking(*window, target);
  const int code = call.forward();
  return code != abi.MPI_SUCCESS ? code : flushed;
}

/// A flush that reports a refused operation has still completed the others.
int flushing(Checker& checker, const Call& call, bool one_rank, bool local) {
  const Window window = checker.windows.find(call.handle(one_rank ? 1 : 0));
  const std::int64_t operations_before = checker.tally.operations;
  int code = call.forward();
  const std::optional<int> rank = one_rank ? std::optional(call.integer(0)) : std::nullopt;
  const std::optional<int> target = window && rank ? window->world_rank(*rank) : std::nullopt;
  if (!window || (rank && !target)) return code;
  // What other threads have issued meanwhile counts as complete too, so a fetch must have its value.
  if (code == abi.MPI_SUCCESS && checker.tally.operations != operations_before &&
      Operations::awaits_signal(*window, target))
    code = flush_with_lock(*window, rank);
  if (local) {
    checker.operations.complete_locally(*window, target);
  } else {
    checker.operations.complete(*window, target);
  }
  return code;
}

Board::Slot counter_slot(Checker& checker, const WindowState& window, int index) {
  int rank = 0;
  races::call<"PMPI_Comm_rank">(abi.MPI_COMM_WORLD, &rank);
  return checker.board.slot(rank, window.key(WindowState::Use::notification, index));
}

}  // namespace

int operation(Checker& checker, const Call& call, Verb verb, bool has_request, bool notifies) {
  Operation arguments{call.name(), 0, {}};
  int next = read_operation(call, verb, arguments);
  if (notifies) arguments.notification = call.integer(next++);
  const Window window = checker.windows.find(call.handle(next));
  const std::optional<int> target = window ? window->world_rank(arguments.rank) : std::nullopt;
  if (!target) return call.forward();
  if (!window->unseen_posts.empty()) checker.epochs.await_post(*window, *target);
  Operations::Started started = checker.operations.start(*window, *target, arguments, current_site());
  const int code = call.forward();
  if (code != abi.MPI_SUCCESS) return code;
  const std::uint64_t number = started.access.operation;
  checker.operations.commit(*window, std::move(started));
  if (!has_request) return code;
  const auto on_end = [&checker, weak = std::weak_ptr(window), target = *target, number](
                          Follower::Outcome outcome, const void* /*status*/) {
    const Window alive = weak.lock();
    if (alive && outcome != Follower::Outcome::abandoned)
      checker.operations.complete_request(*alive, target, number);
  };
  follow_request(call.word(next + 1), {on_end});
  return code;
}

int on_win_create(Checker& checker, const Call& call) {
  return create(checker, call, 4, 5, [&] {
    return WindowState::Part{call.address(0), call.address(1), call.count(2)};
  });
}
int on_win_allocate(Checker& checker, const Call& call) { return allocate(checker, call, false); }
int on_win_allocate_shared(Checker& checker, const Call& call) { return allocate(checker, call, true); }
int on_win_create_dynamic(Checker& checker, const Call& call) {
  return create(checker, call, 1, 2, [] { return WindowState::Part{0, 0, 1}; });
}

int on_win_free(Checker& checker, const Call& call) {
  const Window window = call.word(0) != 0 ? checker.windows.find(abi.handle_at(call.word(0))) : nullptr;
  if (!window) return call.forward();
  checker.windows.refresh_name(*window);
  checker.windows.withdraw(*window);
  const int code = call.forward();
  if (code != abi.MPI_SUCCESS) return checker.windows.restore(window), code;
  checker.operations.complete(*window, std::nullopt);
  checker.courier.checkpoint(window->comm->handle(), *window->members);
  checker.memory.history.settle(/*all=*/false, window->id);
  checker.reporter.flush();
  checker.windows.erase(*window);
  return code;
}

int on_attach(Checker& checker, const Call& call) {
  return then(checker, call, 0, [&](WindowState& window) {
    checker.windows.attach(window, {call.address(1), call.address(1) + call.address(2)});
  });
}

int on_detach(Checker& checker, const Call& call) {
  return then(checker, call, 0,
              [&](WindowState& window) { checker.windows.detach(window, call.address(1)); });
}

/// The ranks of a window that was not made shared do not know that this one reaches into their memory.
int on_shared_query(Checker& checker, const Call& call) {
  return then(checker, call, 0, [&](WindowState& window) {
    const bool is_own =
        checker.memory.region_at({*call.pointer<Address>(4), *call.pointer<Address>(4) + 1}) != nullptr;
    if (*call.pointer<Address>(2) != 0 && !is_own && !checker.windows.is_shared(window))
      checker.stop_following(Tally::shared_memory, /*for_good=*/true);
  });
}

int on_fence(Checker& checker, const Call& call) {
  const Window window = checker.windows.find(call.handle(1));
  const int code = call.forward();
  if (!window) return code;
  // A rank whose fence reports a refused operation has still met the others.
  int error_class = code;
  if (code != abi.MPI_SUCCESS) races::call<"PMPI_Error_class">(code, &error_class);
  if (error_class != abi.MPI_SUCCESS && error_class != abi.MPI_ERR_RMA_RANGE) return code;
  checker.operations.complete(*window, std::nullopt);
  checker.courier.checkpoint(window->comm->handle(), *window->members);
  return code;
}

int on_win_post(Checker& checker, const Call& call) {
  return then(checker, call, 2,
              [&](WindowState& window) { checker.epochs.posted(window, world_ranks_of(call.handle(0))); });
}

int on_win_start(Checker& checker, const Call& call) {
  return then(checker, call, 2,
              [&](WindowState& window) { Epochs::started(window, world_ranks_of(call.handle(0))); });
}

int on_win_complete(Checker& checker, const Call& call) {
  const Window window = checker.windows.find(call.handle(0));
  const int code = call.forward();
  if (window && !window->access_group.empty()) checker.epochs.completed(*window);
  return code;
}

int on_win_wait(Checker& checker, const Call& call) {
  return then(checker, call, 0, [&](WindowState& window) { checker.epochs.waited(window); });
}

int on_win_test(Checker& checker, const Call& call) {
  return then(checker, call, 0, [&](WindowState& window) {
    if (*call.pointer<int>(1) != 0) checker.epochs.waited(window);
  });
}

int on_lock(Checker& checker, const Call& call) {
  const bool exclusive = call.integer(0) == abi.MPI_LOCK_EXCLUSIVE;
  return lock(checker, call, call.integer(1), 2,
              exclusive ? WindowState::Lock::exclusive : WindowState::Lock::shared);
}
int on_lock_all(Checker& checker, const Call& call) {
  return lock(checker, call, {}, 0, WindowState::Lock::shared);
}
int on_unlock(Checker& checker, const Call& call) { return unlock(checker, call, call.integer(0), 1); }
int on_unlock_all(Checker& checker, const Call& call) { return unlock(checker, call, {}, 0); }

int on_flush(Checker& checker, const Call& call) { return flushing(checker, call, true, false); }
int on_flush_all(Checker& checker, const Call& call) { return flushing(checker, call, false, false); }
int on_flush_local(Checker& checker, const Call& call) { return flushing(checker, call, true, true); }
int on_flush_local_all(Checker& checker, const Call& call) { return flushing(checker, call, false, true); }

int on_set_counters(Checker& checker, const Call& call) {
  return then(checker, call, 0, [&](WindowState& window) {
    checker.courier.checkpoint(window.comm->handle(), *window.members);
  });
}

int on_read_counter(Checker& checker, const Call& call) {
  return then(checker, call, 0, [&](WindowState& window) {
    if (*call.pointer<std::int64_t>(2) != 0)
      checker.board.acquire({counter_slot(checker, window, call.integer(1))});
  });
}

int on_threshold(Checker& checker, const Call& call) {
  return then(checker, call, 0, [&](WindowState& window) {
    const Board::Slot slot = counter_slot(checker, window, call.integer(1));
    follow_request(call.word(3), {[&checker, slot](Follower::Outcome /*outcome*/, const void* /*status*/) {
                     checker.board.acquire({slot});
                   }});
  });
}

int on_fortran_notification(Checker& checker, const Call& call) {
  checker.stop_following(Tally::fortran_notifications, /*for_good=*/true);
  return call.forward();
}

int on_other(Checker& /*checker*/, const Call& call) { return call.forward(); }

}  // namespace transom::races
