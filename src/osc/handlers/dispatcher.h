#pragma once

#include <vector>

#include "osc/gpu/staging_buffer.h"
#include "osc/handlers/tables.h"
#include "osc/protocol/decoder.h"
#include "progress/streams.h"

namespace transom::osc {

/// Executes the records that arrive. It trusts no field: a range is checked against the window
/// before a byte moves. Runs under the engine's lock, on whichever thread polls.
class Dispatcher final : public progress::Receiver {
 public:
  explicit Dispatcher(Tables& tables) noexcept : tables_(tables) {}

  void reply_through(progress::Streams& streams) noexcept { streams_ = &streams; }

  std::size_t execute(progress::Peer& from, Bytes records) override;
  bool resume() override;
  void on_message(progress::Peer& from, Bytes message) override;
  void on_failure(progress::Peer& peer) override;

  /// Has the next `resume` look at the window's lock queue.
  void recheck(Handle window) { rechecks_.push_back(window); }
  /// Has the ticket released once it is granted.
  void adopt(Handle window, Exposure& exposure, TicketLock::Ticket ticket);

  /// Looks into what keeps `asker` waiting, and frees what the dead hold. Null is this process.
  StatusReply examine(const progress::Peer* asker, const StatusQuery& query);

 private:
  /// Whose records are being executed, and on what.
  struct Sender {
    progress::Peer& peer;
    Selection selection;
    Exposure* exposure;  ///< Null if the window has gone.
  };

  /// Lets go of the accumulate lock at the end of a scope.
  struct Holding {
    Dispatcher& dispatcher;
    ~Holding() { dispatcher.let_go(); }
  };

  /// What waits for the copies on one GPU.
  struct Batch {
    struct Entry {
      progress::Peer* peer;
      Handle reply_to;
      Handle read;  ///< None unless `data` is to be sent back.
      Bytes data;
    };

    StagingBuffer* staging = nullptr;  ///< Null if nothing does.
    std::size_t used = 0;              ///< Of its pinned memory.
    std::vector<Entry> accesses;
    std::vector<std::pair<Handle, RequestId>> deliveries;  ///< Their ReplyState and requests.
    std::unique_ptr<Error> failure;
  };

  enum class Outcome : std::uint8_t { done, blocked, malformed };

  // executor.cc
  [[nodiscard]] Sender sender_for(progress::Peer& peer, const Selection& selection) const noexcept;
  std::size_t run(Sender sender, Bytes records);
  Outcome execute_access(const Sender& sender, RecordHeader header, const std::byte* record);
  Outcome execute_sync(const Sender& sender, RecordHeader header, const std::byte* body);
  Outcome execute_reply(progress::Peer& from, RecordHeader header, const std::byte* body);
  void deliver(const progress::Peer& from, Handle handle, Bytes data);
  void note_nack(const progress::Peer& from, Errc code, const Nack& nack);
  void lend(const Sender& sender, const LeaseRequest& request, LeaseKey wanted);

  bool hold(Exposure& exposure) noexcept;
  void let_go() noexcept;

  [[gnu::always_inline]] std::byte* append_reply(progress::Peer& peer, RecordHeader header) {
    std::byte* record = streams_->append(peer, record_bytes(header));
    peer.due = true;
    return store(record, header);
  }

  [[gnu::always_inline]] std::byte* append_data(progress::Peer& peer, Handle read, std::uint32_t bytes) {
    return store(append_reply(peer, {.opcode = Opcode::data, .bytes = bytes}), read);
  }

  // executor_blocks.cc
  std::size_t run_fast(const Sender& sender, Bytes records);
  std::size_t deliver_fast(const progress::Peer& from, Bytes records) noexcept;

  // executor_gpu.cc
  static mr::Gpu* gpu_of(const Exposure& exposure, std::span<const Run> runs) noexcept;
  std::byte* reserve(mr::Gpu& gpu, std::size_t bytes);
  void execute_on_gpu(mr::Gpu& gpu, const Sender& sender, RecordHeader header, const DecodedRecord& access);
  void deliver_to_gpu(const PendingRead& read, Bytes data);
  /// Comes before all that could show that a record has been executed.
  void settle();

  // executor_locks.cc
  void request_lock(const Sender& sender, LockMode mode);
  void try_lock(const Sender& sender);
  void release_lock(Handle window, Exposure& exposure, std::int64_t rank);
  void withdraw(Handle window, Exposure& exposure, std::int64_t rank);
  bool grant_waiters(Exposure& exposure);

  // executor_inquiries.cc
  class Suspects;
  void examine_lock(Handle window, Exposure& exposure, Suspects& suspects, StatusReply& reply);
  void examine_accumulate(Exposure& exposure, Suspects& suspects);

  Tables& tables_;
  progress::Streams* streams_ = nullptr;
  AccumulateLock* held_ = nullptr;  ///< Kept from one record of a frame to the next.
  std::vector<Handle> rechecks_;
  Batch batch_;
};

}  // namespace transom::osc
