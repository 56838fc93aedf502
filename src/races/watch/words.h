// Passes on a call whose signature is not known. Each argument must be an integer or a pointer; those beyond
// the real ones are whatever lay in registers and on the stack.
#pragma once

#include <array>
#include <cstdint>

#define TRANSOM_WORDS                                                                                     \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m, \
      Word n
#define TRANSOM_THE_WORDS a, b, c, d, e, f, g, h, i, j, k, l, m, n

namespace transom::races {

using Word = std::uintptr_t;
using Words = std::array<Word, 14>;

}  // namespace transom::races
