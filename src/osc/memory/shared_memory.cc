#include "osc/memory/shared_memory.h"

#include <algorithm>

#include "mr/shm/named_memory.h"

namespace transom::osc {
namespace {

struct Share {
  Errc status;
  bool page_per_rank;
  bool opens_arena;  ///< Rank 0's.
  std::uint64_t size;
  std::uint64_t slack;
};

struct Whole {
  Errc status;
  mr::Place place;
};

struct Name {
  Errc status;
  std::uint64_t name;
};

struct Outcome {
  Errc status;
};

struct Skip {
  Errc status;
  std::uint64_t bytes;
};

}  // namespace

SharedMemory::SharedMemory(Runtime& runtime, const CommContext& comm, const Communicator& communicator,
                           const WindowSpec& spec) {
  progress::Node& node = runtime.engine().node();
  mr::LocalPeer* owner = nullptr;
  const auto failure = capture_error([&] {
    spec.check();
    owner = node.open(comm.proc(0));
  });
  const auto shares =
      communicator.exchange(Share{Errc::none, spec.page_per_rank, comm.rank() == 0 || owner != nullptr,
                                  static_cast<std::uint64_t>(spec.size), spec.slack()},
                            failure);

  const bool apart =
      std::all_of(shares.begin(), shares.end(), [](Share share) { return share.page_per_rank; });
  std::uint64_t total = 0;
  for (const Share& share : shares) {
    // Contiguous parts cannot be aligned one by one, so there rank 0 aligns the whole.
    const std::uint64_t slack = apart || offsets_.empty() ? share.slack : 0;
    offsets_.push_back(total);
    if (__builtin_add_overflow(total, round_up(share.size + slack, apart ? page_bytes() : 1), &total)) {
      fail(Errc::no_memory, "the sizes add up to more than can be addressed");
    }
  }

  bytes_ = total;
  const bool near = std::all_of(shares.begin(), shares.end(), [](Share share) { return share.opens_arena; });
  if (!near || !share_arena(node, owner, communicator, total)) share_by_name(comm, communicator, total);
  if (std::all_of(shares.begin(), shares.end(), [](Share share) { return share.slack == 0; })) return;
  const auto skips = communicator.exchange(Skip{Errc::none, spec.skip(of(comm.rank()))}, nullptr);
  for (std::size_t rank = 0; rank < skips.size(); ++rank) offsets_[rank] += skips[apart ? rank : 0].bytes;
}

/// False on all ranks if the arena has no shared memory left.
bool SharedMemory::share_arena(progress::Node& node, mr::LocalPeer* owner, const Communicator& communicator,
                               std::uint64_t bytes) {
  const bool owns = communicator.rank() == 0;
  auto failure = owns ? capture_error([&] { block_ = node.arena().allocate(bytes); }) : nullptr;
  const mr::Place place = communicator.exchange(Whole{Errc::none, block_.place()}, failure).front().place;
  if (place.bytes == 0 && communicator.size() > 1) {
    block_ = {};
    return false;
  }
  if (!owns) failure = capture_error([&] { view_ = owner->map(place); });
  data_ = owns ? block_.data() : view_.data;
  communicator.exchange(Outcome{}, failure);
  return true;
}

void SharedMemory::share_by_name(const CommContext& comm, const Communicator& communicator,
                                 std::uint64_t bytes) {
  bytes = std::max<std::uint64_t>(bytes, 1);
  // The file is sized only once all have found it, so that ranks of different nodes get the error for that.
  std::optional<mr::NamedMemory> file;
  auto failure = comm.rank() == 0 ? capture_error([&] { file.emplace(); }) : nullptr;
  const auto name = communicator.exchange(Name{Errc::none, file ? file->name() : 0}, failure).front().name;
  failure = capture_error([&] {
    if (mr::NamedMemory::visible(name)) return;
    fail(Errc::shared, "this rank cannot share memory with rank ", comm.proc(0).world_rank, " on ",
         comm.proc(0).host.view(), ": they need one host, one user and the same /dev/shm");
  });
  communicator.exchange(Outcome{}, failure);
  failure = capture_error([&] {
    if (file) file->resize(bytes);
    view_.mapping = mr::NamedMemory::map(name, bytes);
  });
  data_ = view_.mapping.data();
  communicator.exchange(Outcome{}, failure);
}

}  // namespace transom::osc
