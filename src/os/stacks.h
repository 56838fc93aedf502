// The stacks of new threads. Their default size follows `ulimit -s`, which may be tiny or huge, and the C
// library takes the whole program's thread-local data out of it, even if that leaves next to nothing.
#pragma once

#include <cstddef>

namespace transom {

/// A stack size that leaves a thread enough room.
std::size_t roomy_stack_bytes() noexcept;

/// True if a thread of the default size can hardly make a call, which then holds for the host MPI's threads.
bool default_stack_is_cramped() noexcept;

/// If the default is cramped, makes it roomy for a scope in which a provider may start threads.
class RoomyStacks {
 public:
  RoomyStacks() noexcept;
  RoomyStacks(const RoomyStacks&) = delete;
  RoomyStacks& operator=(const RoomyStacks&) = delete;
  ~RoomyStacks();

 private:
  std::size_t before_ = 0;  ///< Zero if nothing was changed.
};

}  // namespace transom
