#pragma once

#include <array>
#include <span>

#include "datatype/cursor.h"
#include "osc/protocol/records.h"

namespace transom::osc {

/// A record of RecordClass::access, taken apart. It points into the record.
class DecodedRecord {
 public:
  /// `record` has as many bytes as its header says.
  DecodedRecord(RecordHeader header, const std::byte* record) noexcept {
    const std::byte* next = record + sizeof header;
    if (names_read(header.opcode)) {
      read = load<Handle>(next);
      next += sizeof read;
    }
    if (header.runs == 0) {
      runs_[0] = {load<Address>(next), header.bytes, 0, 1};
      payload = next + sizeof(Address);
    } else {
      count_ = std::min<std::size_t>(header.runs, runs_.size());
      std::memcpy(runs_.data(), next, count_ * sizeof(Run));
      payload = next + header.runs * sizeof(Run);
    }
  }

  [[nodiscard]] std::span<const Run> runs() const noexcept { return {runs_.data(), count_}; }

  /// True if executing the record stays within its body and its runs, and needs a reply of at most `limit`.
  [[nodiscard]] bool well_formed(RecordHeader header, std::size_t limit) const noexcept;

  Handle read = Handle::none;
  const std::byte* payload;

 private:
  std::size_t count_ = 1;
  std::array<Run, Chunk::kMaxRuns> runs_;
};

}  // namespace transom::osc
