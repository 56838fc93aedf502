#include "osc/handlers/gpu_batch.h"

namespace transom::osc {

mr::Gpu* GpuBatch::gpu_of(const Exposure& exposure, std::span<const Run> runs) noexcept {
  for (const Run& run : runs) {
    const Bounds bounds = *run.bounds();
    const auto found = exposure.gpu_regions.find({exposure.base + bounds.begin, exposure.base + bounds.end});
    if (found) return &found->gpu();
  }
  return nullptr;
}

/// One queue at a time, so that the copies keep the order of their records.
bool GpuBatch::admits(const mr::Gpu& gpu, const progress::Peer& peer, std::size_t bytes) const noexcept {
  return empty() || (peer_ == &peer && &staging_->gpu() == &gpu && !combination_ &&
                     used_ + bytes <= StagingBuffer::kPinnedBytes);
}

/// Returns pinned memory that stays as it is until `finish`.
std::byte* GpuBatch::reserve(mr::Gpu& gpu, progress::Peer& peer, std::size_t bytes) {
  if (empty()) {
    staging_ = &StagingBuffer::of_engine(gpu);
    peer_ = &peer;
    peer.copying = true;
    ++batches_;
    failure_ = capture_error([&] { staging_->require_free(); });
  }
  return staging_->pinned() + std::exchange(used_, used_ + round_up(bytes, kCacheLine));
}

bool GpuBatch::execute(mr::Gpu& gpu, const Sender& sender, RecordHeader header, const DecodedRecord& record) {
  const Op op = op_of(header);
  const bool combines = op != Op::replace && op != Op::no_op;
  const std::size_t working_bytes = 2 * std::size_t{header.bytes};
  const std::size_t scratch_bytes = working_bytes + (combines ? payload_bytes(header) : 0);
  if (!admits(gpu, sender.peer, scratch_bytes) || (exposure_ != nullptr && exposure_ != sender.exposure) ||
      (accumulates(header.opcode) && !hold_.take(sender.exposure->shared_state->accumulate))) {
    return false;
  }
  std::byte* scratch = reserve(gpu, sender.peer, scratch_bytes);
  exposure_ = sender.exposure;
  operations_.push_back({sender.selection.reply_to, record.read, {scratch, header.bytes}});
  if (failure_) return true;
  failure_ = capture_error([&] {
    if (reads(header.opcode) || combines) staging_->fetch(record.runs(), exposure_->base, scratch);
    if (op == Op::replace)
      staging_->update(record.runs(), exposure_->base, header.bytes, header.element, op, record.payload,
                       scratch);
    if (!combines) return;
    std::memcpy(scratch + working_bytes, record.payload, payload_bytes(header));
    combination_ = {header, {record.runs().begin(), record.runs().end()}, scratch};
  });
  return true;
}

bool GpuBatch::deliver(progress::Peer& from, const PendingRead& read, Bytes data) {
  if (!admits(*read.scatter->gpu, from, data.size())) return false;
  std::byte* scratch = reserve(*read.scatter->gpu, from, data.size());
  deliveries_.push_back({read.owner, read.request});
  if (failure_) return true;
  std::memcpy(scratch, data.data(), data.size());
  failure_ = capture_error([&] { staging_->upload(read.scatter->cursor, scratch, data.size()); });
  return true;
}

bool GpuBatch::advance() {
  if (empty()) return true;
  bool idle = true;
  auto failure = capture_error([&] { idle = staging_->idle(); });
  if (!failure_) failure_ = std::move(failure);
  if (!idle) return false;
  const std::optional<Combination> next = std::exchange(combination_, std::nullopt);
  if (!next || failure_) return finish(), true;
  failure_ = capture_error([&] {
    const RecordHeader header = next->header;
    staging_->update(next->runs, exposure_->base, header.bytes, header.element, op_of(header),
                     next->scratch + 2 * std::size_t{header.bytes}, next->scratch);
  });
  return false;
}

void GpuBatch::forget(const Exposure& exposure) noexcept {
  if (exposure_ != &exposure) return;
  exposure_ = nullptr;
  combination_.reset();
  hold_.release();
}

/// The driver does not say which copy has failed, so a failure is that of all.
void GpuBatch::finish() {
  const std::unique_ptr<Error> failure = std::move(failure_);
  for (const QueuedOperation& operation : operations_) {
    const std::size_t bytes = operation.data.size();
    if (failure) {
      append_nack(
          streams_, *peer_, Errc::gpu,
          {operation.reply_to, operation.read, {0, bytes, 0, 1}, decltype(Nack::cause)::of(failure->what())});
    } else if (operation.read != Handle::none) {
      std::memcpy(append_data(streams_, *peer_, operation.read, bytes), operation.data.data(), bytes);
    }
  }
  for (const QueuedDelivery& delivery : deliveries_) {
    ReplyState** replies = failure ? tables_.replies.find(delivery.replies) : nullptr;
    if (replies != nullptr) (*replies)->errors.keep(delivery.request, *failure);
  }
  operations_.clear();
  deliveries_.clear();
  hold_.release();
  peer_->copying = false;
  exposure_ = nullptr;
  staging_ = nullptr;
  used_ = 0;
  streams_.note_change();
}

}  // namespace transom::osc
