// Numbers the call stacks that the program's calls come with. Thread-safe.
#pragma once

#include <cstdint>
#include <vector>

namespace transom {

/// From 1 on, in the order of their first use.
enum class StackId : std::uint32_t { none };

/// Return addresses, the innermost first.
using Stack = std::vector<std::uintptr_t>;

/// Enough to get past Transom, MPI, a binding and ARMCI-MPI.
inline constexpr std::size_t kMaxFrames = 24;
inline constexpr std::size_t kMaxStacks = 8192;

/// The calling thread's stack, or none if too many have been seen. Only a new stack is unwound; a known one
/// is recognized by a load for each frame.
StackId current_stack() noexcept;

/// For a stack that was found in another way.
StackId number_of(Stack stack);

Stack stack_of(StackId id);
/// The highest StackId so far.
std::uint32_t stack_count() noexcept;

}  // namespace transom
