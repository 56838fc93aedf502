#include "osc/gpu/relay.h"

#include <algorithm>
#include <cstring>

namespace transom::osc {
namespace {

/// By the CPU if `queue` is null.
void copy_rows(mr::CopyQueue* queue, const mr::Rows& rows) {
  if (queue != nullptr) return queue->copy(rows);
  for (std::uint64_t index = 0; index < rows.height; ++index) {
    const mr::Rows row = rows.slice(index);
    std::memcpy(pointer_to(row.to), pointer_to(row.from), row.width);
  }
}

}  // namespace

bool Relay::advance() {
  while (!done()) {
    bool running = false;
    auto failure = capture_error([&] { running = busy_ != nullptr && !busy_->idle(); });
    if (running) return false;
    busy_ = nullptr;
    ++steps_;
    if (!failure && !done()) failure = capture_error([&] { batch_.empty() ? gather() : scatter(); });
    if (!failure) continue;
    cancel();
    if (!failure_) failure_ = std::move(failure);
  }
  if (failure_) throw Error(*std::exchange(failure_, nullptr));
  return true;
}

void Relay::cancel() noexcept {
  waiting_.clear();
  batch_.clear();
}

void Relay::take_batch() {
  const Copy first = waiting_.front();
  for (batch_bytes_ = 0; !waiting_.empty();) {
    Copy& next = waiting_.front();
    mr::Rows& rows = next.rows;
    if (next.to != first.to || next.from != first.from) return;
    if (const std::uint64_t fit = std::min(rows.height, (kBounceBytes - batch_bytes_) / rows.width);
        fit != 0) {
      batch_.push_back({rows.slice(0, fit), next.to, next.from});
      batch_bytes_ += fit * rows.width;
      rows = rows.slice(fit, rows.height - fit);
      if (rows.height == 0) waiting_.pop_front();
    } else if (!batch_.empty()) {
      return;
    } else {
      // A row that is longer than the buffer: its front goes now, and its rest before the other rows.
      Copy row{rows.slice(0), next.to, next.from};
      rows = rows.slice(1, rows.height - 1);
      if (rows.height == 0) waiting_.pop_front();
      constexpr auto kFront = static_cast<Address>(kBounceBytes);
      const std::uint64_t rest = row.rows.width - kBounceBytes;
      waiting_.push_front(
          {{row.rows.to + kFront, rest, row.rows.from + kFront, rest, rest, 1}, row.to, row.from});
      row.rows.width = batch_bytes_ = kBounceBytes;
      return batch_.push_back(row);
    }
  }
}

/// Fills the bounce buffer of the source's GPU, or else of the destination's.
void Relay::gather() {
  take_batch();
  const Copy& first = batch_.front();
  const Stop stop = stop_of_(first.from != nullptr ? *first.from : *first.to);
  if (first.from != nullptr) busy_ = stop.queue;
  Address packed = address_of(stop.bounce);
  for (const auto& [rows, to, from] : batch_) {
    copy_rows(busy_, {packed, rows.width, rows.from, rows.from_pitch, rows.width, rows.height});
    packed += static_cast<Address>(rows.width * rows.height);
  }
}

void Relay::scatter() {
  const Copy& first = batch_.front();
  const Stop stop = stop_of_(first.to != nullptr ? *first.to : *first.from);
  if (first.to != nullptr && first.from != nullptr && first.to != first.from)
    std::memcpy(stop.bounce, stop_of_(*first.from).bounce, batch_bytes_);
  if (first.to != nullptr) busy_ = stop.queue;
  Address packed = address_of(stop.bounce);
  for (const auto& [rows, to, from] : batch_) {
    copy_rows(busy_, {rows.to, rows.to_pitch, packed, rows.width, rows.width, rows.height});
    packed += static_cast<Address>(rows.width * rows.height);
  }
  batch_.clear();
}

}  // namespace transom::osc
