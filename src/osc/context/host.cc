#include "osc/context/host.h"

#include <algorithm>

namespace transom::osc {

bool Communicator::all_have(std::uint64_t word) const {
  std::array bits{word, ~word};
  merge(std::as_writable_bytes(std::span(bits)));
  return (bits[0] & bits[1]) == 0;
}

/// MPI_Allgatherv would need counts for all ranks, so a part of them is gathered by a reduction.
void Communicator::gather(Bytes mine, int first, std::span<std::byte> rows) const {
  if (rows.size() == mine.size() * size()) return allgather(mine, rows.data());
  std::ranges::fill(rows, std::byte{0});
  if (const std::size_t offset = (rank() - first) * mine.size(); rank() >= first && offset < rows.size())
    std::ranges::copy(mine, &rows[offset]);
  merge(rows);
}

void Communicator::for_each_row(Bytes mine, const std::function<void(int, const std::byte*)>& visit) const {
  TRANSOM_ASSERT(engine_unlocked());
  const int slice = static_cast<int>(std::clamp<std::size_t>(slice_bytes_ / mine.size(), 1, size()));
  std::vector<std::byte> rows(slice * mine.size());
  for (int first = 0, count = 0; first < size(); first += count) {
    count = std::min(slice, size() - first);
    gather(mine, first, std::span(rows).first(count * mine.size()));
    for (int row = 0; row < count; ++row) visit(first + row, &rows[row * mine.size()]);
  }
}

}  // namespace transom::osc
