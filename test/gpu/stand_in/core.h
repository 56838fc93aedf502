// What the stand-ins for the three vendors' drivers share. They have the calls that Transom and the tests
// use, and take every liberty that the vendors' documents give them:
//
// - The CPU cannot touch device memory, nor even managed memory.
// - A copy happens only when somebody has waited for it, and not at the first asking. Copies that nothing
//   orders happen last first.
// - Calls that may wait for a running kernel do.
// - What a NIC writes to a GPU stays unseen until it is flushed.
//
// What would be undefined behaviour aborts. Each vendor has two GPUs, and takes the others' memory for
// ordinary.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "hooks.h"

namespace stand_in {

using Address = std::uintptr_t;
using Lock = std::unique_lock<std::mutex>;

/// Does its work and returns true, or returns false while it runs.
using Job = std::function<bool()>;

/// As fi_hmem_iface numbers them.
enum class Vendor : std::uint8_t { cuda = 1, rocm, level_zero };

inline constexpr int kGpus = 2;

/// Jobs that run in any order, but for barriers.
class Queue {
 public:
  void add(Job job);
  void add_barrier() { parted_ = true; }
  /// Does all that is not behind a running job. True if that was all.
  bool run();

  enum class State : std::uint8_t { busy, idle, failed };
  /// Runs the jobs, or has them fail.
  State result();
  /// The same, but busy at the first asking.
  State query() { return std::exchange(asked_, true) ? result() : State::busy; }

 private:
  std::deque<std::vector<Job>> groups_;
  bool parted_ = true;
  bool asked_ = false;
};

struct Gpu {
  Vendor vendor;
  int ordinal;
  Queue kernels{};  ///< The program's, each behind the last.
  std::vector<std::pair<char*, std::string>> nic_writes{};
  std::uint32_t flush_register = 0;  ///< AMD's: a store to it flushes the writes before.

  /// Only NVIDIA's second GPU keeps a NIC's writes in order by itself.
  [[nodiscard]] bool needs_flush() const { return vendor != Vendor::cuda || ordinal == 0; }
  void flush();
  void launch(Job kernel);
  void await_kernels(Lock& lock);
};

struct Allocation {
  enum class Kind : std::uint8_t { device, managed, pinned, imported, pooled };

  Kind kind;
  Gpu* gpu;
  Address address;
  std::size_t bytes;
  char* data;            ///< Where its bytes really are.
  std::uint64_t offset;  ///< In the process's file.
  /// The vendor's stand-in keeps here what else it knows.
  std::uintptr_t note = 0;
};

/// What an IPC handle holds.
struct Handle {
  std::int32_t file;
  std::int32_t process;
  std::uint32_t inode;
  std::uint32_t host;
  std::uint64_t offset;
  std::uint64_t bytes;
};

/// One side of a copy.
struct Side {
  Address address;
  std::size_t pitch;
};

/// Guards all objects.
Lock lock_all();

[[noreturn]] void breach(const char* what);

Gpu& gpu_of(Vendor vendor, int ordinal);

/// Null if the address is ordinary memory, to that vendor.
Allocation* allocation_at(Vendor vendor, Address address);
/// The same for any vendor.
Allocation* allocation_at(Address address);
/// Where the bytes really are. Null unless they lie within one allocation, or wholly outside all.
char* resolve(Vendor vendor, Address address, std::size_t bytes);

// These wait for the GPU's kernels.

/// Null if it is too large.
Allocation* allocate(Lock& lock, Gpu& gpu, Allocation::Kind kind, std::size_t bytes);
void release(Lock& lock, Vendor vendor, Address address, std::initializer_list<Allocation::Kind> kinds);
/// Null unless the handle is good. With `passed`, its descriptor must have been replaced by one of this
/// process's.
Allocation* import(Lock& lock, Gpu& gpu, const Handle& handle, bool passed);

/// Null unless it is device memory.
const Allocation* exportable(Vendor vendor, Address address);
Handle handle_of(const Allocation& allocation);
/// A new descriptor, for a dmabuf that starts at the address.
int export_dmabuf(Address start);

/// Empty unless each side lies within one allocation, or wholly outside all.
Job make_copy(Vendor vendor, Side to, Side from, std::size_t width, std::size_t height);
/// The same, for a call that has finished when it returns.
bool copy_now(Vendor vendor, Address to, Address from, std::size_t bytes);

}  // namespace stand_in
