// What must not grow with the job: the barrier's steps, and a rank's private memory.

#include <malloc.h>
#include <sys/statvfs.h>

#include <catch2/catch.hpp>
#include <fstream>
#include <numeric>

#include "job.h"

namespace transom::osc {
namespace {

/// For nodes of these sizes, whose ranks follow each other.
std::vector<BarrierPlan> plans_for(const std::vector<int>& node_sizes) {
  std::vector<int> first_ranks(node_sizes.size());
  std::exclusive_scan(node_sizes.begin(), node_sizes.end(), first_ranks.begin(), 0);
  std::vector<BarrierPlan> plans;
  for (int index = 0; index < std::ssize(node_sizes); ++index) {
    std::vector<int> node(node_sizes[index]);
    std::iota(node.begin(), node.end(), first_ranks[index]);
    for (std::size_t slot = 0; slot < node.size(); ++slot)
      plans.emplace_back(node, slot, index, std::ssize(node_sizes),
                         [&](int other) { return first_ranks.at(other); });
  }
  return plans;
}

/// How many ranks get through if all but `absent` enter.
int ranks_released(const std::vector<BarrierPlan>& plans, int absent) {
  std::map<std::pair<int, int>, int> senders;  // By receiver and round.
  std::vector<std::size_t> next(plans.size());
  const auto take_step = [&](int rank) {
    if (rank == absent || next[rank] == plans[rank].steps.size()) return false;
    const BarrierPlan::Step step = plans[rank].steps[next[rank]];
    if (step.waits && !senders.contains({rank, step.round})) return false;
    REQUIRE((step.waits ? senders.at({rank, step.round}) == step.rank
                        : step.round < plans[step.rank].rounds &&
                              senders.try_emplace({step.rank, step.round}, rank).second));
    return ++next[rank], true;
  };
  for (bool moved = true; std::exchange(moved, false);) {
    for (int rank = 0; rank < std::ssize(plans); ++rank) moved |= take_step(rank);
  }
  int released = 0;
  for (int rank = 0; rank < std::ssize(plans); ++rank)
    released += rank != absent && next[rank] == plans[rank].steps.size() ? 1 : 0;
  return released;
}

TEST_CASE("the barrier releases all ranks, and none while one is absent") {
  using Sizes = std::vector<int>;
  const std::vector<BarrierPlan> plans =
      plans_for(GENERATE(Sizes{1}, Sizes{1, 1, 1, 1, 1}, Sizes{2, 1}, Sizes{3, 8, 1, 5, 6}));
  CHECK(ranks_released(plans, -1) == std::ssize(plans));
  for (int absent = 0; absent < std::ssize(plans); ++absent) CHECK(ranks_released(plans, absent) == 0);
}

TEST_CASE("only a node's first rank tells other nodes of a barrier, and only log2 of them") {
  constexpr int kPerNode = 6;
  const std::vector<BarrierPlan> plans = plans_for(std::vector(100, kPerNode));
  for (int rank = 0; rank < std::ssize(plans); ++rank) {
    const auto tells_afar = [&](BarrierPlan::Step step) {
      return !step.waits && step.rank / kPerNode != rank / kPerNode;
    };
    REQUIRE(std::ranges::count_if(plans[rank].steps, tells_afar) == (rank % kPerNode == 0 ? 7 : 0));
  }
}

TEST_CASE("a table has each rank's row, whether its node shares it or not") {
  const std::optional<int> keeper = GENERATE(std::optional<int>(), std::optional(1));
  Job job(5);
  std::vector<RankTable> tables(5);
  job.each([&](int rank) {
    std::array<int, 32> row{};
    row.back() = rank;
    tables[rank] = RankTable(job[rank].communicator, bytes_of(row), keeper);
  });
  tables[1] = {};
  for (int rank = 0; rank < 5; ++rank) CHECK(load<int>(tables[4].row(rank).last(sizeof rank).data()) == rank);
}

/// Rank 0 of a job whose other ranks exist only in what they bring to a collective: this rank's own row, but
/// with another process on another host, and with another handle for each window.
class HugeCommunicator final : public Communicator {
 public:
  HugeCommunicator(const progress::ProcInfo& own, int ranks) : own_(own), ranks_(ranks) {}

  [[nodiscard]] int rank() const noexcept override { return 0; }
  [[nodiscard]] int size() const noexcept override { return ranks_; }

 private:
  void allgather(Bytes mine, std::byte* all) const override { gather(mine, 0, {all, mine.size() * ranks_}); }
  void merge(std::span<std::byte> bits) const override { std::ranges::fill(bits, ~std::byte{0}); }

  void gather(Bytes mine, int first, std::span<std::byte> rows) const override {
    const Bytes own = bytes_of(own_);
    const std::size_t at = std::search(mine.begin(), mine.end(), own.begin(), own.end()) - mine.begin();
    progress::ProcInfo proc = own_;
    for (int rank = first; !rows.empty(); ++rank, rows = rows.subspan(mine.size())) {
      std::ranges::copy(mine, rows.begin());
      proc.id = progress::ProcessId{static_cast<std::uint64_t>(own_.id) + rank};
      proc.world_rank = rank;
      proc.host_id = own_.host_id + rank;
      if (at != mine.size()) store(&rows[at], proc);
    }
  }

  progress::ProcInfo own_;
  int ranks_;
};

std::int64_t private_kib() {
  std::ifstream status("/proc/self/status");
  std::int64_t kib = -1;
  for (std::string word; kib < 0 && status >> word;) {
    if (word == "RssAnon:") status >> kib;
  }
  return kib;
}

TEST_CASE("a communicator and its window take under 1 MiB of a rank's own memory", "[footprint]") {
  const int ranks = GENERATE(100'000, 1'000'000);
  if (struct statvfs room{};
      ::statvfs("/dev/shm", &room) != 0 || room.f_bavail * room.f_frsize < 256 * std::size_t(ranks)) {
    WARN("/dev/shm is too small for the tables of " << ranks << " ranks");
    return;
  }
  Settings settings = default_settings();
  settings.device = "lo";
  Runtime runtime(settings, {0, ranks, [] {}, nullptr});
  // Opens the provider, which costs the same at any size.
  const CommContext pair(runtime, HugeCommunicator(runtime.engine().node().proc(), 2));
  const HugeCommunicator communicator(runtime.engine().node().proc(), ranks);
  ::malloc_trim(0);
  const std::int64_t before = private_kib();

  const auto comm = std::make_shared<CommContext>(runtime, communicator);
  Window window(runtime, comm, communicator, {Flavor::allocate, nullptr, 64});
  // As many as a fence would touch.
  for (int rank = 1; rank < ranks; rank *= 2) window.lock(LockMode::shared, rank, {.no_check = true});
  const std::int64_t growth = private_kib() - before;

  WARN(ranks << " ranks: " << growth << " KiB");
  CHECK(growth < 1024);
  CHECK(comm->proc(ranks - 1).world_rank == ranks - 1);
}

}  // namespace
}  // namespace transom::osc
