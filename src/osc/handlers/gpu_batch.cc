// Records and replies whose memory is on a GPU. Their copies are queued, and waited for together.

#include "osc/handlers/dispatcher.h"

namespace transom::osc {

mr::Gpu* Executor::gpu_of(const Exposure& exposure, std::span<const Run> runs) noexcept {
  for (const Run& run : runs) {
    const Bounds bounds = *run.bounds();
    const auto found = exposure.gpu_regions.find({exposure.base + bounds.begin, exposure.base + bounds.end});
    if (found) return &found->gpu();
  }
  return nullptr;
}

/// Gives pinned memory that stays as it is until `settle`.
std::byte* Executor::reserve(mr::Gpu& gpu, std::size_t bytes) {
  // One queue at a time, so that the copies keep the order of their records.
  if (batch_.stage != nullptr && (&batch_.stage->gpu() != &gpu || batch_.used + bytes > Stage::kPinnedBytes))
    settle();
  if (batch_.stage == nullptr) {
    batch_.stage = &Stage::of_engine(gpu);
    batch_.stage->reassure_through(*streams_);
  }
  return batch_.stage->pinned() + std::exchange(batch_.used, batch_.used + round_up(bytes, kCacheLine));
}

void Executor::execute_on_gpu(mr::Gpu& gpu, const Origin& origin, RecordHeader header, const Access& access) {
  std::byte* scratch = reserve(gpu, 2 * std::size_t{header.bytes});
  batch_.accesses.push_back({&origin.peer, origin.selection.reply_to, access.read, {scratch, header.bytes}});
  if (batch_.failure) return;
  batch_.failure = attempt([&] {
    batch_.stage->accumulate(access.runs(), origin.exposure->base, header.bytes, header.element,
                             op_of(header), access.payload, reads(header.kind), scratch);
  });
}

void Executor::deliver_to_gpu(const Read& read, Bytes data) {
  std::byte* scratch = reserve(*read.scatter->gpu, data.size());
  batch_.deliveries.emplace_back(read.owner, read.request);
  if (batch_.failure) return;
  std::memcpy(scratch, data.data(), data.size());
  batch_.failure = attempt([&] { batch_.stage->upload(read.scatter->cursor, scratch, data.size()); });
}

/// A failure does not say which copy it was, so it is that of all.
void Executor::settle() {
  auto failure = attempt([this] { batch_.stage->wait(); });
  if (batch_.failure) failure = std::move(batch_.failure);
  for (const Batch::Entry& access : batch_.accesses) {
    if (failure) {
      store(answer(*access.peer, {Kind::refused, static_cast<std::uint8_t>(Errc::gpu)}),
            Refusal{access.reply_to,
                    access.read,
                    {0, access.data.size(), 0, 1},
                    decltype(Refusal::cause)::of(failure->what())});
    } else if (access.read != Handle::none) {
      std::memcpy(answer_data(*access.peer, access.read, access.data.size()), access.data.data(),
                  access.data.size());
    }
  }
  for (const auto& [owner, request] : batch_.deliveries) {
    Answers** answers = failure ? tables_.answers.find(owner) : nullptr;
    if (answers != nullptr) (*answers)->errors.keep(request, *failure);
  }
  batch_.accesses.clear();
  batch_.deliveries.clear();
  batch_.stage = nullptr;
  batch_.used = 0;
}

}  // namespace transom::osc
