#include "races/checker/checker.h"

#include "races/traps/thread_state.h"

namespace transom::races {

Checker::Checker(const Options& options)
    : timeline(options.rank, options.ranks, options.strands),
      board(options.rank, timeline, Sites::kArchiveBytes),
      sites(options.rank, board),
      reporter(
          options.rank, timeline, board, sites, tally,
          [this](WindowId window, Address address) { return windows.describe(window, address); },
          options.aborts),
      memory(
          options.rank, timeline, board, tally,
          [this](const Access& a, const Access& b, const Bounds& bytes) { reporter.note(a, b, bytes); },
          options.instrumented),
      mailbox([this](Bytes parcel) {
        Batch::unpack(parcel, timeline.width(),
                      [this](Access access) { memory.history.add(std::move(access)); });
      }),
      windows(options.rank, timeline, board, memory, tally, options.thread_level == abi.MPI_THREAD_MULTIPLE),
      courier(options.rank, options.ranks, timeline, mailbox, memory, windows, tally),
      operations(options.rank, timeline, board, sites, memory, courier, tally),
      epochs(timeline, board, mailbox, memory, operations),
      messages(options.rank, timeline, board, mailbox, tally,
               options.thread_level == abi.MPI_THREAD_MULTIPLE) {
  if (options.thread_level != abi.MPI_THREAD_SINGLE && !options.instrumented)
    ++tally.unfollowed[Tally::threads];
}

void Checker::finish() {
  for (const auto& [id, window] : windows.all()) {
    operations.complete(*window, std::nullopt);
  }
  const std::shared_ptr<Communicator> world = communicators.find(abi.MPI_COMM_WORLD);
  mailbox.finish_letters(*world->members);
  courier.checkpoint(abi.MPI_COMM_WORLD, *world->members);
  mailbox.poll();
  reporter.flush();
  tally.dropped += static_cast<std::int64_t>(memory.history.dropped());
  tally.signals += static_cast<std::int64_t>(memory.history.signals());
  reporter.summarize(memory.watch);
  for (const auto& [id, window] : windows.all()) windows.withdraw(*window);
  board.close();
}

void Checker::enter(bool is_sync) {
  Timeline::select(this_thread.strand);
  memory.watch.charge();
  windows.enter_call();
  stretch_.beside_sync |= is_sync;
  memory.drain(stretch_);
  follow_lender();
  stretch_.beside_sync = is_sync;
  reporter.flush();
}

void Checker::enter_without_mpi() {
  Timeline::select(this_thread.strand);
  if (windows.any_shared()) timeline.lose_track();
  memory.drain(stretch_);
  follow_lender();
}

/// A task follows what its thread has done before.
void Checker::follow_lender() {
  if (this_thread.lender != 0) timeline.follow(std::exchange(this_thread.lender, 0));
}

bool Checker::leave(std::uint64_t place) {
  messages.leave_call();
  courier.serve();
  reporter.flush();
  stretch_.ends_at = windows.leave_call();
  return memory.watch.plan(place);
}

void Checker::stop_following(Tally::Unfollowed why, bool for_good) {
  ++tally.unfollowed[why];
  timeline.lose_track();
  if (for_good) timeline.lose_track_for_good();
}

}  // namespace transom::races
