#include "races/model/access.h"

namespace transom::races {
namespace {

/// A clock follows if it differs from the last record's, and then the runs.
struct Record {
  Cause cause;
  Event begin;
  Event end;
  std::uint32_t runs;
  bool has_clock;
};

template <class Value>
bool extract(Bytes& from, std::span<Value> into) noexcept {
  if (from.size() < into.size_bytes()) return false;
  std::memcpy(static_cast<void*>(into.data()), from.data(), into.size_bytes());
  from = from.subspan(into.size_bytes());
  return true;
}

}  // namespace

std::optional<Bounds> race_between(const Access& a, const Access& b) noexcept {
  if (!a.writes && !b.writes) return std::nullopt;
  // Two threads' loads and stores are a thread checker's business.
  if (a.role == Role::program && b.role == Role::program) return std::nullopt;
  if (a.operation == b.operation && a.begin.event.agent == b.begin.event.agent) return std::nullopt;
  if (a.precedes(b) || b.precedes(a)) return std::nullopt;
  // MPI orders an origin's accumulates. ARMCI-MPI counts on that for bytes and then numbers, with a local
  // flush between.
  if (a.atomic && b.atomic && a.begin.event.agent == b.begin.event.agent &&
      (a.operation < b.oldest_pending || b.operation < a.oldest_pending))
    return std::nullopt;
  const std::optional<Overlap> overlap = a.shape.overlap(b.shape);
  if (!overlap || overlap->bytes.bytes() < std::max(a.min_overlap, b.min_overlap)) return std::nullopt;
  if (a.atomic && b.atomic && a.element == b.element && overlap->skew % a.element_bytes == 0)
    return std::nullopt;
  return overlap->bytes;
}

void Batch::add(const Access& access) {
  const std::span runs = access.shape.runs();
  const Record record{access, access.begin.event, access.end, static_cast<std::uint32_t>(runs.size()),
                      access.begin.known != last_known_};
  append(bytes_, bytes_of(record));
  if (record.has_clock) {
    last_known_ = access.begin.known;
    append(bytes_, std::as_bytes(std::span(*last_known_)));
  }
  append(bytes_, std::as_bytes(runs));
  ++accesses_;
}

void Batch::unpack(Bytes bytes, std::size_t width, const std::function<void(Access)>& visit) {
  std::shared_ptr<VectorClock> known;
  std::vector<Run> runs;
  for (Record record{}; extract(bytes, std::span(&record, 1));) {
    if (record.has_clock) known = std::make_shared<VectorClock>(width);
    if (record.has_clock && !extract(bytes, std::span(*known))) return;
    runs.resize(record.runs);
    if (!extract(bytes, std::span(runs))) return;
    visit({record.cause, {record.begin, known}, record.end, Shape(runs, 0)});
  }
}

}  // namespace transom::races
