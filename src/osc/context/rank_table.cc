#include "osc/context/rank_table.h"

#include "mr/shm/named_memory.h"

namespace transom::osc {

RankTable::RankTable(const Communicator& communicator, Bytes own_row, std::optional<int> keeper)
    : row_bytes_(own_row.size()) {
  const std::size_t bytes = row_bytes_ * communicator.size();
  const bool keeps = keeper == communicator.rank();
  std::optional<mr::NamedMemory> file;
  if (keeper) {
    std::uint64_t own_name = 0;
    std::uint64_t name = 0;
    std::ignore = capture_error([&] {
      if (!keeps) return;
      file.emplace().reserve(bytes);
      shared_ = mr::NamedMemory::map(file->name(), bytes);
      own_name = file->name();
    });
    communicator.for_each_row(bytes_of(own_name), [&](int rank, const std::byte* row) {
      if (rank == *keeper) name = load<std::uint64_t>(row);
    });
    if (name != 0 && !keeps)
      std::ignore = capture_error([&] { shared_ = mr::NamedMemory::map(name, bytes); });
  }
  if (shared_.data() == nullptr) own_.resize(bytes);

  std::byte* copy = !own_.empty() ? own_.data() : keeps ? shared_.data() : nullptr;
  communicator.for_each_row(own_row, [&](int rank, const std::byte* row) {
    if (copy != nullptr) std::memcpy(copy + rank * row_bytes_, row, row_bytes_);
  });
  // No rank reads its node's copy before the keeper has come here.
  if (keeper) std::ignore = communicator.all_have(0);
}

}  // namespace transom::osc
