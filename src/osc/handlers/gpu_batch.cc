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

/// Returns pinned memory that stays as it is until `finish`.
std::byte* GpuBatch::reserve(mr::Gpu& gpu, std::size_t bytes) {
  // One queue at a time, so that the copies keep the order of their records.
  if (!empty() && (&staging_->gpu() != &gpu || used_ + bytes > StagingBuffer::kPinnedBytes)) finish();
  if (empty()) {
    staging_ = &StagingBuffer::of_engine(gpu);
    staging_->reassure_through(streams_);
  }
  return staging_->pinned() + std::exchange(used_, used_ + round_up(bytes, kCacheLine));
}

void GpuBatch::execute(mr::Gpu& gpu, const Sender& sender, RecordHeader header, const DecodedRecord& record) {
  std::byte* scratch = reserve(gpu, 2 * std::size_t{header.bytes});
  operations_.push_back({&sender.peer, sender.selection.reply_to, record.read, {scratch, header.bytes}});
  if (failure_) return;
  failure_ = capture_error([&] {
    staging_->accumulate(record.runs(), sender.exposure->base, header.bytes, header.element, op_of(header),
                         record.payload, reads(header.opcode), scratch);
  });
}

void GpuBatch::deliver(const PendingRead& read, Bytes data) {
  std::byte* scratch = reserve(*read.scatter->gpu, data.size());
  deliveries_.push_back({read.owner, read.request});
  if (failure_) return;
  std::memcpy(scratch, data.data(), data.size());
  failure_ = capture_error([&] { staging_->upload(read.scatter->cursor, scratch, data.size()); });
}

/// The driver does not say which copy has failed, so a failure is that of all.
void GpuBatch::finish() {
  TRANSOM_ASSERT(!empty());
  auto failure = capture_error([this] { staging_->wait(); });
  if (failure_) failure = std::move(failure_);
  for (const QueuedOperation& operation : operations_) {
    const std::size_t bytes = operation.data.size();
    if (failure) {
      append_nack(
          streams_, *operation.peer, Errc::gpu,
          {operation.reply_to, operation.read, {0, bytes, 0, 1}, decltype(Nack::cause)::of(failure->what())});
    } else if (operation.read != Handle::none) {
      std::memcpy(append_data(streams_, *operation.peer, operation.read, bytes), operation.data.data(),
                  bytes);
    }
  }
  for (const QueuedDelivery& delivery : deliveries_) {
    ReplyState** replies = failure ? tables_.replies.find(delivery.replies) : nullptr;
    if (replies != nullptr) (*replies)->errors.keep(delivery.request, *failure);
  }
  operations_.clear();
  deliveries_.clear();
  staging_ = nullptr;
  used_ = 0;
}

}  // namespace transom::osc
