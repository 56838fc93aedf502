#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "osc/gpu/staging_buffer.h"
#include "osc/handlers/accumulate_hold.h"
#include "osc/handlers/sender.h"
#include "osc/protocol/decoder.h"
#include "osc/tables/tables.h"

namespace transom::osc {

/// One peer's records and replies whose memory is on a GPU. Their copies are queued on the engine's
/// StagingBuffer, and later polls see them finish: nothing here waits. Peer::copying is set meanwhile, and
/// holds back any ack, grant or barrier count, which imply that the data has landed. Guarded by the engine's
/// lock.
class GpuBatch {
 public:
  GpuBatch(Tables& tables, progress::Streams& streams) noexcept : tables_(tables), streams_(streams) {}

  /// Returns the GPU that holds any of the runs, or null if all are in system memory.
  static mr::Gpu* gpu_of(const Exposure& exposure, std::span<const Run> runs) noexcept;

  [[nodiscard]] bool empty() const noexcept { return staging_ == nullptr; }
  /// True while the copies are so recent that they will most likely end soon.
  [[nodiscard]] bool fresh() const noexcept {
    return !empty() && staging_->busy_for() < std::chrono::milliseconds(1);
  }

  // These two return false, with nothing done, if the record must be offered again later.

  /// Queues an operation on the window's memory.
  bool execute(mr::Gpu& gpu, const Sender& sender, RecordHeader header, const DecodedRecord& record);
  /// Queues the copy of a get's data to the origin's buffer.
  bool deliver(progress::Peer& from, const PendingRead& read, Bytes data);

  /// Takes the next step if the copies have finished. The last appends the replies. Returns `empty`.
  bool advance();

  /// Zero unless the batch touches the window's memory. Otherwise it changes once those copies are done.
  [[nodiscard]] std::uint64_t ticket_for(const Exposure& exposure) const noexcept {
    return exposure_ == &exposure ? batches_ : 0;
  }
  /// For a window that goes without having waited for that.
  void forget(const Exposure& exposure) noexcept;

 private:
  struct QueuedOperation {
    Handle reply_to;
    Handle read;  ///< None unless `data` is to be sent back.
    Bytes data;
  };

  struct QueuedDelivery {
    Handle replies;  ///< Of the ReplyState that gets the error, if the copy fails.
    RequestId request;
  };

  /// An accumulate whose old values are on their way. No record may follow until they have been combined.
  struct Combination {
    RecordHeader header;
    std::vector<Run> runs;
    std::byte* scratch;  ///< As StagingBuffer::update wants it, and then the operand.
  };

  [[nodiscard]] bool admits(const mr::Gpu& gpu, const progress::Peer& peer, std::size_t bytes) const noexcept;
  std::byte* reserve(mr::Gpu& gpu, progress::Peer& peer, std::size_t bytes);
  void finish();

  Tables& tables_;
  progress::Streams& streams_;
  StagingBuffer* staging_ = nullptr;
  std::size_t used_ = 0;  ///< Of the staging buffer's pinned memory.
  progress::Peer* peer_ = nullptr;
  const Exposure* exposure_ = nullptr;  ///< Of the operations, if there are any.
  std::uint64_t batches_ = 0;
  AccumulateHold hold_;
  std::vector<QueuedOperation> operations_;
  std::vector<QueuedDelivery> deliveries_;
  std::optional<Combination> combination_;
  std::unique_ptr<Error> failure_;
};

}  // namespace transom::osc
