#include "datatype/accumulate.h"

#include "datatype/cursor.h"
#include "datatype/kernels.h"

namespace transom {
namespace {

std::size_t gather_all(std::span<const Run> runs, Address base, std::byte* to) noexcept {
  std::size_t done = 0;
  for (const Run& run : runs) {
    gather(run, base, to + done);
    done += run.bytes();
  }
  return done;
}

void scatter_all(std::span<const Run> runs, Address base, const std::byte* from) noexcept {
  for (const Run& run : runs) {
    scatter(run, base, from);
    from += run.bytes();
  }
}

}  // namespace

void accumulate(std::span<const Run> runs, Address base, Element element, Op op, const std::byte* operand,
                std::byte* result) noexcept {
  if (result != nullptr) gather_all(runs, base, result);
  if (op == Op::no_op) return;
  if (op == Op::replace) return scatter_all(runs, base, operand);

  const Kernel kernel = kernels_for(element)[op];
  if (element == Element::short_int) {
    // An element's fields lie in different blocks. Chunk::limit_for keeps such chunks this small.
    std::array<std::byte, Chunk::kMaxRuns / 2 * (sizeof(short) + sizeof(int))> packed;
    kernel(packed.data(), operand, gather_all(runs, base, packed.data()));
    return scatter_all(runs, base, packed.data());
  }
  for (const Run& run : runs) {
    for (std::uint64_t i = 0; i < run.count; ++i, operand += run.length) {
      kernel(pointer_to(base + run.block(i)), operand, run.length);
    }
  }
}

}  // namespace transom
