#include "progress/engine.h"

namespace transom::progress {

Engine::Engine(const Settings& settings, int world_rank, std::uint32_t job, std::shared_ptr<mr::Arena> arena,
               DriveHost drive_host)
    : node_(settings, world_rank, job, std::move(arena)),
      poller_(settings, node_),
      policy_(poller_, node_.mailbox(), std::move(drive_host)),
      threads_(poller_, policy_, node_.mailbox()) {}

void Engine::serve_local_peers() {
  const Lock held = lock();
  threads_.start_for_shm();
}

Network& Engine::serve_network(std::unique_ptr<Network> opened) {
  const Lock held = lock();
  Network& network = poller_.adopt(std::move(opened));
  threads_.start_for_network(network.domain());
  return network;
}

void Engine::place_threads(const fabric::LocalRanks& local_ranks) {
  const Lock held = lock();
  threads_.place(local_ranks);
}

void Engine::shut_down() noexcept {
  // A peer that has ended takes no more frames, and nothing says so.
  constexpr Duration kDrainLimit = std::chrono::seconds(1);
  threads_.stop();
  const Time deadline = Clock::now() + kDrainLimit;
  const Lock held = lock();
  poller_.guarded([&] {
    for (streams().sweep(); streams().sending() && Clock::now() < deadline; std::this_thread::yield()) {
      streams().poll(Clock::now());
    }
  });
}

}  // namespace transom::progress
