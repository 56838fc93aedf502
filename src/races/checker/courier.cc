#include "races/checker/courier.h"

namespace transom::races {
namespace {

constexpr std::size_t kBatchBytes = 24 * kKiB;
constexpr auto kPollEvery = std::chrono::milliseconds(1);
constexpr auto kShipEvery = std::chrono::milliseconds(100);
/// Long enough for the reader of a flag to have been heard of.
constexpr auto kSettleEvery = std::chrono::seconds(10);

}  // namespace

void Courier::send(int target, Access access) {
  if (access.unsure) {
    ++tally_.unchecked;
  } else if (target == rank_) {
    memory_.history.add(std::move(access));
  } else {
    Batch& batch = batches_[target];
    batch.add(access);
    if (batch.bytes() >= kBatchBytes) ship(target, std::move(batches_.extract(target).mapped()));
  }
}

void Courier::ship(int target, Batch batch) {
  const auto accesses = static_cast<std::int64_t>(batch.accesses());
  if (!mailbox_.send_parcel(target, std::move(batch).take())) tally_.dropped += accesses;
}

void Courier::ship_all() {
  for (auto& [target, batch] : std::exchange(batches_, {})) ship(target, std::move(batch));
}

void Courier::serve() {
  const Time now = Clock::now();
  if (now - polled_ < kPollEvery) return;
  if (now - shipped_ >= kShipEvery) {
    ship_all();
    shipped_ = Clock::now();
  }
  if (now - settled_ >= kSettleEvery) {
    memory_.history.settle(/*all=*/false);
    settled_ = Clock::now();
  }
  mailbox_.poll();
  polled_ = Clock::now();
}

VectorClock Courier::floor() const {
  VectorClock lowest(timeline_.width(), INT64_MAX);
  const auto lower_to = [&](const Moment& moment) {
    for (int agent = 0; agent < std::ssize(lowest); ++agent)
      lowest[agent] =
          std::min(lowest[agent], agent == moment.event.agent ? moment.event.tick : (*moment.known)[agent]);
  };
  for (const auto& [id, window] : windows_.all()) {
    for (const auto& [target, issued] : window->issued) {
      if (!issued.pending.empty()) lower_to(issued.pending.begin()->second.begin);
      if (!issued.writes.empty()) lower_to(issued.writes.front().begin);
    }
  }
  timeline_.lower_to_other_strands(lowest);
  return lowest;
}

/// A rank joins the reduction only once its parcels have been matched, so all have been when that ends.
void Courier::checkpoint(Word comm, const Members& members) {
  const std::size_t width = timeline_.width();
  // The floors are negated, so that one MPI_MAX gives both the clock and the lowest floor.
  VectorClock own = timeline_.release();
  for (const Tick tick : floor()) own.push_back(-tick);
  VectorClock all = own;
  if (members.sorted.size() > 1) {
    ship_all();
    mailbox_.wait([&] { return !mailbox_.is_sending_to(members); });
    HandleSlot request = 0;
    call<"PMPI_Iallreduce">(own.data(), all.data(), static_cast<int>(all.size()), abi.MPI_INT64_T,
                            abi.MPI_MAX, comm, &request);
    mailbox_.wait(request);
    // The others may have stopped polling, so what another thread has sent since is not waited for.
    mailbox_.wait([&] { return !mailbox_.is_receiving_from(members); });
  }
  timeline_.acquire(std::span(all).first(width));
  const bool whole_job = std::ssize(members.sorted) == ranks_;
  if (whole_job) timeline_.regain_track();
  memory_.forget_unseen();
  memory_.history.settle(whole_job);

  bool nothing_pending = whole_job;
  for (std::size_t agent = 0; agent + 1 < width; ++agent) {
    nothing_pending &= all[agent] <= -all[width + agent];
    all[agent] = std::min(all[agent], -all[width + agent]);
  }
  // Pruning looks at all that is kept, so it must not do that in vain at each collective.
  if (nothing_pending || memory_.history.bytes() < 64 * kKiB || memory_.history.bytes() > kept_bytes_ * 5 / 4)
    prune(members, all);
}

void Courier::prune(const Members& members, std::span<const Tick> horizon) {
  std::map<WindowId, bool> covered;
  memory_.history.prune([&](const Access& access) {
    if (access.end.tick > horizon[access.end.agent]) return false;
    const auto [known, is_new] = covered.try_emplace(access.window, true);
    if (is_new) {
      const auto window = windows_.all().find(access.window);
      known->second = window == windows_.all().end() ||
                      std::ranges::includes(members.sorted, window->second->members->sorted);
    }
    return known->second;
  });
  kept_bytes_ = memory_.history.bytes();
}

}  // namespace transom::races
