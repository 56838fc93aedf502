// What an x86-64 instruction does to memory, by the decoder Zydis.
#pragma once

#include <ucontext.h>

#include <array>

#include "datatype/layout.h"

namespace transom::races {

struct Instruction {
  struct Operand {
    Bounds bytes;
    std::uint8_t width;  ///< Zero for a repeated string instruction, whose whole range is given.
    bool writes;
  };

  /// The one that a signal has come before. Safe in its handler. An operand whose bytes are not certain, as
  /// under a mask, is left out.
  static Instruction next_in(const mcontext_t& machine) noexcept;

  std::array<Operand, 2> operands{};
  std::size_t count = 0;
  bool is_system_call = false;
};

/// What the next few instructions do with a value that is loaded.
enum class LoadUse : std::uint8_t {
  other,
  returned,  ///< So the caller may test it.
  tested,    ///< A branch depends on it.
  /// That branch leads into a short loop: the shape of code that waits for a flag. A compiler may have peeled
  /// the first test off, so the loop need not hold the load itself.
  tested_in_loop,
};

/// Of the first load from that address on. If that loads a pointer, what is loaded through it counts too.
LoadUse use_of_load(std::uintptr_t instruction);

}  // namespace transom::races
