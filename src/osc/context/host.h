// What the core needs from the host MPI. src/host implements it, and so do the unit tests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "mr/shm/heap.h"
#include "os/engine_lock.h"

namespace transom::osc {

/// What the launcher can tell of the job. Thread-safe.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Equal in the processes that were launched together. Never zero.
  [[nodiscard]] virtual std::uint64_t job() const noexcept = 0;
  /// Has `on_death` called, on any thread, if the launcher tells of one. An empty function ends that.
  virtual void watch(std::function<void(std::uint32_t rank)> on_death) = 0;
};

/// The process as the host MPI knows it.
struct Host {
  int world_rank = 0;
  int world_size = 0;  ///< Zero if there is no MPI_COMM_WORLD.
  /// Moves the host MPI's own traffic a step.
  std::function<void()> drive;
  std::unique_ptr<Launcher> launcher;                             ///< Null without PMIx.
  std::shared_ptr<mr::Heap> heap = std::make_shared<mr::Heap>();  ///< That of MPI_Alloc_mem.
  bool threads_multiple = true;                                   ///< Several threads may be in MPI at once.
  bool threads_call_mpi = true;                                   ///< Any thread may, if only in turns.
};

/// The host MPI's communicator, lent for the creation of one window. All methods but the first two are
/// collective, and need the engine's lock free.
class Communicator {
 public:
  [[nodiscard]] virtual int rank() const noexcept = 0;
  [[nodiscard]] virtual int size() const noexcept = 0;

  /// True if every rank brings this word. Its cost grows only with the logarithm of the size.
  [[nodiscard]] bool all_have(std::uint64_t word) const;
  /// Calls `visit` with each rank's row, in rank order. The memory that it takes does not grow with the size.
  void for_each_row(Bytes mine, const std::function<void(int rank, const std::byte* row)>& visit) const;

  /// The same for records. If any rank brings a `failure`, all throw afterwards.
  template <class Record, class Visit>
  void scan(Record mine, const std::unique_ptr<Error>& failure, const Visit& visit) const {
    mine.status = failure ? failure->code() : Errc::none;
    std::optional<std::pair<int, Errc>> failed;
    for_each_row(bytes_of(mine), [&](int other, const std::byte* row) {
      const auto record = load<Record>(row);
      if (!failed && record.status != Errc::none) failed = {other, record.status};
      if (!failed) visit(other, record);
    });
    if (failure) throw Error(*failure);
    if (failed) {
      fail(failed->second, "rank ", failed->first,
           " of the communicator could not create the window, and says why");
    }
  }

  /// As `scan`, but returns all records. Only for a communicator that is known to be small.
  template <class Record>
  std::vector<Record> exchange(const Record& mine, const std::unique_ptr<Error>& failure) const {
    std::vector<Record> all;
    all.reserve(size());
    scan(mine, failure, [&](int /*rank*/, const Record& record) { all.push_back(record); });
    return all;
  }

 protected:
  /// `slice_bytes` bounds what is gathered at once.
  explicit Communicator(std::size_t slice_bytes = 256 * kKiB) noexcept : slice_bytes_(slice_bytes) {}
  ~Communicator() = default;

  virtual void allgather(Bytes mine, std::byte* all) const = 0;
  /// Replaces `bits` by their union over all ranks.
  virtual void merge(std::span<std::byte> bits) const = 0;
  /// Fills `rows` with those of the ranks from `first` on.
  virtual void gather(Bytes mine, int first, std::span<std::byte> rows) const;

 private:
  std::size_t slice_bytes_;
};

}  // namespace transom::osc
