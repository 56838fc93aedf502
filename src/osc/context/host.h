// What the core needs from the host MPI. src/host implements it, and so do the unit tests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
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
};

/// The host MPI's communicator, lent for the creation of one window.
class Communicator {
 public:
  [[nodiscard]] virtual int rank() const noexcept = 0;
  [[nodiscard]] virtual int size() const noexcept = 0;
  virtual void allgather(const void* mine, void* all, std::size_t bytes) const = 0;
  /// True if every rank brings this word. Its cost grows only with the logarithm of the size.
  [[nodiscard]] virtual bool all_have(std::uint64_t word) const = 0;

  /// Gathers one record from each rank. If any rank brings a `failure`, all throw.
  template <class Record>
  std::vector<Record> exchange(Record mine, const std::unique_ptr<Error>& failure) const {
    mine.status = failure ? failure->code() : Errc::none;
    std::vector<Record> all(size());
    TRANSOM_ASSERT(engine_unlocked());
    allgather(&mine, all.data(), sizeof mine);
    if (failure) throw Error(*failure);
    for (int other = 0; other < size(); ++other) {
      if (all[other].status == Errc::none) continue;
      fail(all[other].status, "rank ", other,
           " of the communicator could not create the window, and says why");
    }
    return all;
  }

 protected:
  ~Communicator() = default;
};

}  // namespace transom::osc
