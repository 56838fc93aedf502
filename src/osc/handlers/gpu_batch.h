#pragma once

#include <memory>
#include <vector>

#include "osc/gpu/staging_buffer.h"
#include "osc/handlers/sender.h"
#include "osc/protocol/decoder.h"
#include "osc/tables/tables.h"

namespace transom::osc {

/// The records and replies of one frame whose memory is on a GPU. Their copies are queued on the engine's
/// StagingBuffer, and waited for together. Guarded by the engine's lock.
class GpuBatch {
 public:
  GpuBatch(Tables& tables, progress::Streams& streams) noexcept : tables_(tables), streams_(streams) {}

  /// Returns the GPU that holds any of the runs, or null if all are in system memory.
  static mr::Gpu* gpu_of(const Exposure& exposure, std::span<const Run> runs) noexcept;

  [[nodiscard]] bool empty() const noexcept { return staging_ == nullptr; }

  /// Queues an operation on the window's memory.
  void execute(mr::Gpu& gpu, const Sender& sender, RecordHeader header, const DecodedRecord& record);
  /// Queues the copy of a get's data to the origin's buffer.
  void deliver(const PendingRead& read, Bytes data);

  /// Waits for the queued copies, and appends their replies. Call it before any ack, grant or barrier count,
  /// which imply that the data has landed. The batch must not be empty.
  void finish();

 private:
  struct QueuedOperation {
    progress::Peer* peer;
    Handle reply_to;
    Handle read;  ///< None unless `data` is to be sent back.
    Bytes data;
  };

  struct QueuedDelivery {
    Handle replies;  ///< Of the ReplyState that gets the error, if the copy fails.
    RequestId request;
  };

  std::byte* reserve(mr::Gpu& gpu, std::size_t bytes);

  Tables& tables_;
  progress::Streams& streams_;
  StagingBuffer* staging_ = nullptr;
  std::size_t used_ = 0;  ///< Of the staging buffer's pinned memory.
  std::vector<QueuedOperation> operations_;
  std::vector<QueuedDelivery> deliveries_;
  std::unique_ptr<Error> failure_;
};

}  // namespace transom::osc
