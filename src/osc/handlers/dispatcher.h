#pragma once

#include "osc/handlers/global_lock_server.h"
#include "osc/handlers/gpu_batch.h"
#include "osc/handlers/lock_server.h"
#include "osc/handlers/status_server.h"

namespace transom::osc {

/// Hears of what a later folder deals with, under the engine's lock.
class Observer {
 public:
  virtual void on_message(progress::Peer& from, Bytes message) = 0;
  virtual void on_tick() = 0;

 protected:
  ~Observer() = default;
};

/// Executes the records that arrive, or hands them to the server that does. It trusts no field: a range is
/// checked against the window before a byte moves. Runs under the engine's lock, on whichever thread polls.
class Dispatcher final : public progress::Receiver {
 public:
  /// Becomes the receiver of `streams`.
  Dispatcher(Tables& tables, progress::Streams& streams);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  [[nodiscard]] LockServer& locks() noexcept { return locks_; }
  [[nodiscard]] GlobalLockServer& global_locks() noexcept { return global_locks_; }
  [[nodiscard]] GpuBatch& gpu() noexcept { return gpu_; }
  [[nodiscard]] StatusServer& status() noexcept { return status_; }
  void set_observer(Observer* observer) noexcept { observer_ = observer; }

  std::size_t execute(progress::Peer& from, Bytes records) override;
  bool resume() override { return (locks_.has_work() || !gpu_.empty()) && resume_work(); }
  [[nodiscard]] bool expects_work() const noexcept override { return gpu_.fresh(); }
  void on_tick() override {
    global_locks_.release_idle_locks();
    if (observer_ != nullptr) observer_->on_tick();
  }
  void pad(std::span<std::byte> gap) const noexcept override {
    store(gap.data(), RecordHeader{.opcode = Opcode::pad,
                                   .bytes = static_cast<std::uint32_t>(gap.size() - sizeof(RecordHeader))});
  }
  void on_message(progress::Peer& from, Bytes message) override {
    status_.on_message(from, message);
    if (observer_ != nullptr) observer_->on_message(from, message);
  }
  void on_failure(progress::Peer& peer) override;

 private:
  /// A blocked record waits for the accumulate lock, a GPU or the provider, and is offered again at a later
  /// poll.
  enum class Outcome : std::uint8_t { done, blocked, malformed };

  // dispatcher.cc
  static Outcome done_if(bool done) noexcept { return done ? Outcome::done : Outcome::blocked; }
  bool resume_work();
  std::size_t run(Sender sender, Bytes records);
  Outcome execute_record(Sender& sender, RecordHeader header, Bytes record);
  Outcome execute_access(const Sender& sender, RecordHeader header, const std::byte* record);
  Outcome execute_sync(const Sender& sender, RecordHeader header, const std::byte* body);
  Outcome execute_reply(progress::Peer& from, RecordHeader header, const std::byte* body);
  bool deliver(progress::Peer& from, Handle handle, Bytes data);
  void notify(const Sender& sender, std::uint64_t index);
  void note_nack(const progress::Peer& from, Errc code, const Nack& nack);

  // dispatcher_fast.cc
  std::size_t run_fast(const Sender& sender, Bytes records);
  std::size_t deliver_fast(const progress::Peer& from, Bytes records) noexcept;

  Tables& tables_;
  progress::Streams& streams_;
  AccumulateHold hold_;
  GpuBatch gpu_;
  LockServer locks_;
  GlobalLockServer global_locks_;
  StatusServer status_;
  Observer* observer_ = nullptr;
};

}  // namespace transom::osc
