// A job within one process and without MPI: a Runtime for each rank, joined by a fake Communicator.
#pragma once

#include <barrier>
#include <deque>
#include <future>

#include "matchers.h"
#include "osc/hangs/hangs.h"
#include "osc/window.h"

namespace transom::osc {

inline Settings default_settings() {
  return parse_settings([](const Setting& setting) { return setting.fallback; });
}

/// Its collectives meet at a barrier, so each rank must call them on a thread of its own.
class FakeCommunicator final : public Communicator {
 public:
  struct Meeting {
    explicit Meeting(int ranks) : barrier(ranks), buffers(ranks) {}

    std::barrier<> barrier;
    std::vector<const void*> buffers;
  };

  /// Its slices are so short that a job of three ranks needs several.
  FakeCommunicator(Meeting& meeting, int rank) : Communicator(300), meeting_(meeting), rank_(rank) {}

  [[nodiscard]] int rank() const noexcept override { return rank_; }
  [[nodiscard]] int size() const noexcept override { return static_cast<int>(meeting_.buffers.size()); }

 private:
  void allgather(Bytes mine, std::byte* all) const override {
    meeting_.buffers[rank_] = mine.data();
    meeting_.barrier.arrive_and_wait();
    for (int other = 0; other < size(); ++other)
      std::memcpy(all + other * mine.size(), meeting_.buffers[other], mine.size());
    meeting_.barrier.arrive_and_wait();
  }

  void merge(std::span<std::byte> bits) const override {
    std::vector<std::byte> all(bits.size() * size());
    allgather(bits, all.data());
    for (std::size_t i = 0; i < all.size(); ++i) bits[i % bits.size()] |= all[i];
  }

  Meeting& meeting_;
  int rank_;
};

struct Rank {
  Rank(const Settings& settings, FakeCommunicator::Meeting& meeting, int rank, int size)
      : communicator(meeting, rank), runtime(settings, Host{rank, size, [] {}, nullptr}) {}

  FakeCommunicator communicator;
  Runtime runtime;
  Hangs hangs{runtime};
  std::shared_ptr<const CommContext> comm;
};

/// The parts of a window on which those of osc/sync build.
struct BareWindow {
  BareWindow(Rank& rank, const WindowSpec& spec)
      : context(rank.runtime, *rank.comm, spec), memory(context, rank.communicator, spec) {
    const bool gather = rank.comm->gathers_parts();
    targets.reserve();
    targets.exchange_parts(rank.communicator, memory.expose(spec, !gather), nullptr, gather);
  }
  ~BareWindow() {
    const Lock lock = context.engine().lock();
    targets.withdraw();
    memory.withdraw();
  }

  [[nodiscard]] std::int64_t& word() const { return *static_cast<std::int64_t*>(memory.base()); }

  WindowContext context;
  WindowMemory memory;
  TargetTable targets{context, memory};
  EpochState epochs{targets};
};

/// The test's own thread may make any rank's calls that are not collective; progress threads serve the
/// others.
class Job {
 public:
  explicit Job(int size, const Settings& settings = default_settings()) : meeting_(size) {
    for (int rank = 0; rank < size; ++rank) ranks_.emplace_back(settings, meeting_, rank, size);
    each([this](int rank) {
      ranks_[rank].comm = std::make_shared<CommContext>(ranks_[rank].runtime, ranks_[rank].communicator);
      ranks_[rank].hangs.add(ranks_[rank].comm);
    });
  }

  Rank& operator[](int rank) { return ranks_[rank]; }

  /// Runs `step(rank)` for all ranks at once, and throws the lowest rank's error.
  void each(const std::function<void(int)>& step) const {
    std::vector<std::future<void>> running(ranks_.size());
    for (std::size_t rank = 0; rank < running.size(); ++rank)
      running[rank] = std::async(std::launch::async, step, rank);
    for (std::future<void>& one : running) one.get();
  }

  /// The same, but returns each rank's error.
  [[nodiscard]] std::vector<Errc> errors_of(const std::function<void(int)>& step) const {
    std::vector<Errc> errors(ranks_.size());
    each([&](int rank) { errors[rank] = error_of([&] { step(rank); }); });
    return errors;
  }

  std::vector<std::unique_ptr<BareWindow>> bare_windows(const WindowSpec& spec = {Flavor::allocate, nullptr,
                                                                                  64}) {
    std::vector<std::unique_ptr<BareWindow>> windows(ranks_.size());
    each([&](int rank) { windows[rank] = std::make_unique<BareWindow>(ranks_[rank], spec); });
    return windows;
  }

 private:
  FakeCommunicator::Meeting meeting_;
  std::deque<Rank> ranks_;
};

/// Settings under which the ranks reach each other only through the provider, over loopback.
inline Settings apart() {
  Settings settings = default_settings();
  settings.shared_memory = false;
  settings.device = "lo";
  return settings;
}

/// One 64-bit word at that address or displacement.
inline Buffer word_at(Address address) {
  static const LayoutPtr layout = [] {
    LayoutBuilder builder;
    builder.add_field(0, sizeof(std::int64_t), {Element::i64, Family::integer});
    return builder.finish(sizeof(std::int64_t));
  }();
  return {address, 1, layout.get()};
}

/// Puts `value` at the start of the target's memory, in a frame.
inline void put_in_frame(Target& target, const std::int64_t& value) {
  issue_frames(target, {Opcode::put, sizeof value, word_at(0), word_at(address_of(&value))});
}

}  // namespace transom::osc
