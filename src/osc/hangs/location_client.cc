#include "osc/hangs/location_client.h"

#include <algorithm>

#include "progress/thread.h"

namespace transom::osc {

using namespace std::chrono_literals;

bool LocationClient::stopped() const noexcept { return stopped_ || progress::ProgressThread::are_halted(); }

/// False if no reply can come.
bool LocationClient::send(int rank, LocationQuery query) {
  if (stopped()) return false;
  query.asked = rank;
  progress::Peer* peer = rank != own_rank() ? directory_.connect(rank) : nullptr;
  const Lock lock = runtime_.engine().lock();
  if (rank == own_rank()) return server_.on_query(nullptr, query), true;
  if (peer == nullptr || peer->failure || peer->liveness.unresponsive()) return false;
  runtime_.streams().send_message(*peer, bytes_of(query));
  runtime_.streams().resume_receiver();
  return true;
}

LocationClient::Replies LocationClient::ask(std::span<const int> ranks, LocationQuery query, Duration limit) {
  Lock lock = runtime_.engine().lock();
  query.inbox = server_.inboxes.insert({});
  lock.unlock();
  const auto expected =
      static_cast<std::size_t>(std::ranges::count_if(ranks, [&](int rank) { return send(rank, query); }));
  // An engine answers at once, but many may need a while to connect.
  const Duration silence = 1s + expected * 20ms;
  const Time start = Clock::now();
  for (lock.lock(); !stopped();) {
    const Replies& inbox = *server_.inboxes.find(query.inbox);
    const Duration waited = Clock::now() - start;
    const bool looking = std::ranges::any_of(inbox, [](const auto& entry) { return entry.second.looking; });
    if ((inbox.size() == expected || waited > silence) && (!looking || waited > limit)) break;
    const Unlocked unlocked(lock);
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 1ms, 20ms));
  }
  Replies replies = std::move(*server_.inboxes.find(query.inbox));
  server_.inboxes.erase(query.inbox);
  return replies;
}

std::optional<LocationReply> LocationClient::ask(int rank, const LocationQuery& query, Duration limit) {
  const Replies replies = ask({&rank, 1}, query, limit);
  return replies.empty() ? std::nullopt : std::optional(replies.begin()->second);
}

bool LocationClient::claim(const CommContext& comm, std::uint64_t topic, Duration waited) {
  // The ranks of one node may be silent together.
  for (int rank = 0; rank < comm.size(); rank = 4 * rank + 1) {
    const LocationQuery query{.topic = topic, .waited_ns = std::chrono::nanoseconds(waited).count()};
    if (const auto reply = ask(comm.proc(rank).world_rank, query)) return reply->granted;
  }
  return !stopped();
}

}  // namespace transom::osc
