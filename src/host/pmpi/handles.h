// Owns the interposer's windows. The handle of each is that of its shadow: an empty window of the host MPI's.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "host/pmpi/family.h"
#include "host/window.h"
#include "os/engine_lock.h"

namespace transom::host::pmpi {

/// A window, and the values of the predefined attributes, which its shadow would get wrong.
struct WindowEntry {
  WindowEntry(Process& process, MPI_Comm comm, MPI_Info info, const osc::WindowSpec& spec, int mpi_flavor)
      : window(process, comm, info, spec),
        size(spec.size),
        disp_unit(static_cast<int>(spec.disp_unit)),
        flavor(mpi_flavor) {}

  Window window;
  MPI_Aint size;
  int disp_unit;
  int flavor;
  int model = MPI_WIN_UNIFIED;
  const std::uint64_t serial = ++made;  ///< Unlike its handle, never used again.

 private:
  static inline std::atomic<std::uint64_t> made{0};
};

/// Owns the windows, and finds each by its shadow's handle. Thread-safe; finding takes no lock.
class Handles {
 public:
  [[nodiscard]] WindowEntry* find(MPI_Win handle) noexcept {
    for (Node* node = bucket(handle).load(std::memory_order_acquire); node != nullptr; node = node->next) {
      if (node->handle.load(std::memory_order_acquire) == handle) return node->entry;
    }
    return nullptr;
  }

  void insert(MPI_Win handle, std::unique_ptr<WindowEntry> entry);
  /// Calls `free_shadow`, during which the window can still be found, then destroys the window if
  /// that has succeeded. Returns the code of `free_shadow`.
  int erase(MPI_Win handle, const std::function<int(WindowEntry&)>& free_shadow);
  void clear();

 private:
  /// Never freed, only reused, so that a search can always go on.
  struct Node {
    std::atomic<MPI_Win> handle{MPI_WIN_NULL};
    WindowEntry* entry = nullptr;
    Node* next = nullptr;
  };
  static constexpr int kBucketBits = 10;

  std::atomic<Node*>& bucket(MPI_Win handle) noexcept { return buckets_[slot_of(handle, kBucketBits)]; }

  std::array<std::atomic<Node*>, std::size_t{1} << kBucketBits> buckets_{};
  std::mutex mutex_;
};

inline constinit Handles handles;

/// Raises MPI_ERR_WIN wherever the host MPI would.
int reject_handle(const char* call, MPI_Win handle);

/// Runs one MPI call on a window. An error goes to the window's handler, which may throw or jump.
template <class Body>
int serve(const char* call, MPI_Win handle, const Body& body) {
  WindowEntry* entry = handles.find(handle);
  if (entry == nullptr) [[unlikely]]
    return reject_handle(call, handle);
  const int code = guarded(call, &entry->window.core(), [&] { body(entry->window); });
  TRANSOM_ASSERT(engine_unlocked());
  if (code != MPI_SUCCESS) [[unlikely]]
    family->raise_on_window(handle, code);
  return code;
}

}  // namespace transom::host::pmpi
