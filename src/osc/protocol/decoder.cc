#include "osc/protocol/decoder.h"

#include <algorithm>

#include "datatype/kernels.h"

namespace transom::osc {
namespace {

bool fits_kernel(RecordHeader header, std::span<const Run> runs) noexcept {
  if (header.element >= Element::mixed || header.detail >= kOps) return false;
  const Kernels& kernels = kernels_for(header.element);
  const Op op{header.detail};
  if (kernels[op] == nullptr) return false;
  if (header.bytes == kernels.element_bytes && header.runs == 0) return true;
  if (op == Op::compare_and_swap || Chunk::limit_for(header.element, header.bytes) != header.bytes)
    return false;
  return header.element == Element::short_int || std::all_of(runs.begin(), runs.end(), [&](const Run& run) {
           return run.length % kernels.element_bytes == 0;
         });
}

}  // namespace

bool DecodedRecord::well_formed(RecordHeader header, std::size_t limit) const noexcept {
  if (header.bytes > limit || header.runs > runs_.size()) return false;
  std::uint64_t total = 0;
  for (const Run& run : runs()) {
    if (run.length - 1 >= header.bytes || run.count - 1 >= header.bytes) return false;
    total += run.bytes();
  }
  return total == header.bytes && (!accumulates(header.opcode) || fits_kernel(header, runs()));
}

}  // namespace transom::osc
