// Records and replies whose memory is on a GPU. Their copies are queued, and waited for together.

#include "osc/handlers/dispatcher.h"

namespace transom::osc {

mr::Gpu* Dispatcher::gpu_of(const Exposure& exposure, std::span<const Run> runs) noexcept {
  for (const Run& run : runs) {
    const Bounds bounds = *run.bounds();
    const auto found = exposure.gpu_regions.find({exposure.base + bounds.begin, exposure.base + bounds.end});
    if (found) return &found->gpu();
  }
  return nullptr;
}

/// Gives pinned memory that stays as it is until `settle`.
std::byte* Dispatcher::reserve(mr::Gpu& gpu, std::size_t bytes) {
  // One queue at a time, so that the copies keep the order of their records.
  if (batch_.staging != nullptr &&
      (&batch_.staging->gpu() != &gpu || batch_.used + bytes > StagingBuffer::kPinnedBytes))
    settle();
  if (batch_.staging == nullptr) {
    batch_.staging = &StagingBuffer::of_engine(gpu);
    batch_.staging->reassure_through(*streams_);
  }
  return batch_.staging->pinned() + std::exchange(batch_.used, batch_.used + round_up(bytes, kCacheLine));
}

void Dispatcher::execute_on_gpu(mr::Gpu& gpu, const Sender& sender, RecordHeader header,
                                const DecodedRecord& access) {
  std::byte* scratch = reserve(gpu, 2 * std::size_t{header.bytes});
  batch_.accesses.push_back({&sender.peer, sender.selection.reply_to, access.read, {scratch, header.bytes}});
  if (batch_.failure) return;
  batch_.failure = capture_error([&] {
    batch_.staging->accumulate(access.runs(), sender.exposure->base, header.bytes, header.element,
                               op_of(header), access.payload, reads(header.opcode), scratch);
  });
}

void Dispatcher::deliver_to_gpu(const PendingRead& read, Bytes data) {
  std::byte* scratch = reserve(*read.scatter->gpu, data.size());
  batch_.deliveries.emplace_back(read.owner, read.request);
  if (batch_.failure) return;
  std::memcpy(scratch, data.data(), data.size());
  batch_.failure = capture_error([&] { batch_.staging->upload(read.scatter->cursor, scratch, data.size()); });
}

/// A failure does not say which copy it was, so it is that of all.
void Dispatcher::settle() {
  auto failure = capture_error([this] { batch_.staging->wait(); });
  if (batch_.failure) failure = std::move(batch_.failure);
  for (const Batch::Entry& access : batch_.accesses) {
    if (failure) {
      store(append_reply(*access.peer, {Opcode::nack, static_cast<std::uint8_t>(Errc::gpu)}),
            Nack{access.reply_to,
                 access.read,
                 {0, access.data.size(), 0, 1},
                 decltype(Nack::cause)::of(failure->what())});
    } else if (access.read != Handle::none) {
      std::memcpy(append_data(*access.peer, access.read, access.data.size()), access.data.data(),
                  access.data.size());
    }
  }
  for (const auto& [owner, request] : batch_.deliveries) {
    ReplyState** replies = failure ? tables_.replies.find(owner) : nullptr;
    if (replies != nullptr) (*replies)->errors.keep(request, *failure);
  }
  batch_.accesses.clear();
  batch_.deliveries.clear();
  batch_.staging = nullptr;
  batch_.used = 0;
}

}  // namespace transom::osc
