#include "osc/memory.h"

#include <algorithm>

namespace transom::osc {
namespace {

struct Share {
  Errc status;
  bool page_per_rank;
  std::uint64_t size;
  std::uint64_t slack;
};

struct Whole {
  Errc status;
  mr::Place place;
};

struct Skip {
  Errc status;
  std::uint64_t bytes;
};

}  // namespace

void WindowSpec::check() const {
  if (failure) throw Error(*failure);
  if (size < 0) fail(Errc::size, "the window's size is negative: ", size);
  if (disp_unit <= 0) fail(Errc::displacement, "the displacement unit is not positive: ", disp_unit);
  if (flavor == Flavor::create && base == nullptr && size != 0) {
    fail(Errc::argument, "the window's base is null, and its size is ", size);
  }
}

SharedMemory::SharedMemory(Runtime& runtime, const Team& team, const Communicator& communicator,
                           const WindowSpec& spec) {
  progress::Node& node = runtime.engine().node();
  mr::Neighbour* owner = nullptr;
  auto failure = attempt([&] {
    spec.check();
    owner = node.open(team.card(0));
    if (team.rank() != 0 && owner == nullptr) {
      fail(Errc::shared, "this rank cannot share memory with rank ", team.card(0).world_rank, " on ",
           team.card(0).host.view(), ": they need one host, one user and one PID namespace");
    }
  });
  const auto shares = communicator.exchange(
      Share{Errc::none, spec.page_per_rank, static_cast<std::uint64_t>(spec.size), spec.slack()}, failure);

  const bool apart =
      std::all_of(shares.begin(), shares.end(), [](Share share) { return share.page_per_rank; });
  std::uint64_t total = 0;
  for (const Share& share : shares) {
    // Contiguous parts cannot be aligned one by one, so there rank 0 aligns the whole.
    const std::uint64_t slack = apart || offsets_.empty() ? share.slack : 0;
    offsets_.push_back(total);
    if (__builtin_add_overflow(total, round_up(share.size + slack, apart ? mr::page_bytes() : 1), &total)) {
      fail(Errc::no_memory, "the sizes add up to more than can be addressed");
    }
  }

  if (team.rank() == 0) failure = attempt([&] { block_ = node.arena().allocate(total); });
  const mr::Place place = communicator.exchange(Whole{Errc::none, block_.place()}, failure).front().place;
  if (team.rank() != 0) failure = attempt([&] { view_ = owner->map(place); });
  data_ = team.rank() == 0 ? block_.data() : view_.data;
  const auto skips =
      communicator.exchange(Skip{Errc::none, failure ? 0 : spec.skip(of(team.rank()))}, failure);
  for (std::size_t rank = 0; rank < skips.size(); ++rank) offsets_[rank] += skips[apart ? rank : 0].bytes;
}

}  // namespace transom::osc
