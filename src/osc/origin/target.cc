#include "osc/origin/target.h"

namespace transom::osc {
namespace {

/// What may be sent ahead of a lock's grant. The target keeps it until then, outside the credits.
constexpr std::size_t kMaxParked = 4 * kKiB;
/// Transfers queued for one peer. Beyond that the caller polls instead of queueing more.
constexpr std::size_t kMaxTransfers = 256;

}  // namespace

void Target::select() {
  constexpr RecordHeader kSelect{Opcode::select};
  store(store(runtime().streams().append(*peer, record_bytes(kSelect)), kSelect),
        Selection{part.window, handle, context_.rank});
  peer->selected = handle;
}

void Target::make_room(Lock& lock, std::size_t cost) {
  if (failed()) fail(lock);
  if (lock_state.load(std::memory_order_relaxed) == LockState::lazy) request_lock(Opcode::lock);
  if (awaits_lock() && (parked_bytes_ += cost) > kMaxParked) await_lock(lock);
  if (peer->credits.available()) return;
  if (runtime().streams().want_ack(*peer, peer->open_number - 1)) send();
  wait(lock, {WaitReason::operations, "credit"}, [this] { return peer->credits.available(); });
  if (failed()) fail(lock);
}

std::byte* Target::append_sync(Opcode opcode, std::uint8_t detail) { return append({opcode, detail}); }

void Target::await_reply(Lock& lock, Handle read, const char* what) {
  SlotTable<PendingRead>& reads = runtime().tables().reads;
  send();
  const auto failure = capture_error([&] {
    wait(lock, {WaitReason::operations, what}, [&] { return reads.find(read) == nullptr; });
  });
  reads.erase(read);
  if (failure) throw Error(*failure);
  if (failed()) fail(lock);
}

void Target::request_lock(Opcode opcode) {
  append_sync(opcode, static_cast<std::uint8_t>(lock_mode));
  ++lock_requests_;
  parked_bytes_ = 0;
  lock_state.store(LockState::taken, std::memory_order_relaxed);
}

void Target::await_lock(Lock& lock) {
  if (lock_state.load(std::memory_order_relaxed) == LockState::lazy) request_lock(Opcode::lock);
  if (!awaits_lock()) return;
  send();
  wait(lock, {WaitReason::lock, "the lock"},
       [this, requests = lock_requests_] { return replies.lock_replies >= requests; });
  if (failed()) fail(lock);  // The grant may have crossed the request's withdrawal.
}

void Target::await_direct_access(Lock& lock) {
  if (failed()) fail(lock);
  await_lock(lock);
  const FlushPoint earlier{{direct_access_after_, 0}, 0};
  request_ack(earlier);
  wait(lock, {WaitReason::operations, "earlier operations"}, [&] { return reached(earlier); });
}

std::uint64_t Target::submit(Lock& lock, progress::Transfer transfer) {
  wait(lock, {WaitReason::operations, "earlier transfers"},
       [this] { return peer->transfers.size() < kMaxTransfers; });
  if (failed()) fail(lock);
  last_call_ = current_call;
  last_bytes_ = transfer.remote.bytes();
  issued_.transfer = runtime().streams().submit(*peer, std::move(transfer));
  mark_dirty();
  return issued_.transfer;
}

void Target::await_transfers(Lock& lock, std::uint64_t number) {
  wait(lock, {WaitReason::operations, "earlier transfers"}, [&] { return peer->transfers_done >= number; });
}

FlushPoint Target::flush_point(Completion completion) const noexcept {
  if (completion == Completion::remote) return {issued_, lock_requests_};
  // What went into frames has been copied. A read needs the grant only if it may have been parked.
  return {{last_read_, issued_.transfer}, last_read_ != 0 && awaits_lock() ? lock_requests_ : 0};
}

void Target::request_ack(const FlushPoint& point) {
  if (runtime().streams().want_ack(*peer, point.mark.frame) || replies.lock_replies < point.lock_requests)
    send();
}

Wait Target::wait_for(const FlushPoint& point) const noexcept {
  if (replies.lock_replies < point.lock_requests) return {WaitReason::lock, "the lock"};
  return {WaitReason::operations, "operations to complete"};
}

void Target::await(Lock& lock, const FlushPoint& point) {
  if (replies.lock_replies < point.lock_requests) {
    wait(lock, wait_for(point), [&] { return replies.lock_replies >= point.lock_requests; });
  }
  wait(lock, wait_for(point), [&] { return reached(point); });
  // Once it has been given up, its acks no longer mean that data has been delivered.
  if (given_up_) fail(lock);
  if (replies.errors.any()) return report_errors();
  if (reached(this->flush_point(Completion::remote))) mark_clean();
}

/// It stays dirty while it has one for the next synchronisation, which would otherwise pass it by.
void Target::report_errors() {
  const std::optional<Error> error = replies.errors.take(RequestScope::current());
  if (reached(flush_point(Completion::remote)) && !replies.errors.has(RequestId::none)) mark_clean();
  if (error) throw Error(*error);
}

void Target::complete(Lock& lock, Completion completion) {
  if (completion == Completion::local) order_direct_access(last_frame());
  const FlushPoint issued = flush_point(completion);
  request_ack(issued);
  await(lock, issued);
}

void Target::review(Lock& lock, std::optional<StallMonitor>& monitor, const Wait& wait) {
  if (failed()) return;
  if (!monitor) monitor.emplace(runtime(), wait);
  const std::optional<WaitFailure> expired = monitor->review(lock, context_, {&rank, 1});
  if (!expired || failed()) return;
  // A target that answers is not at fault for a lock that somebody holds, unless it has freed the window.
  const bool blameless =
      expired->culprit_lives && wait.reason != WaitReason::post && expired->error.code() != Errc::invalid_key;
  // Nothing has been sent that would have to fail with this call.
  if (blameless && shared_state != nullptr && wait.reason != WaitReason::operations)
    throw expired->error.with(fields());
  blameless_ = blameless;
  if (blameless) context_.any_blameless.store(true, std::memory_order_relaxed);
  give_up(expired->error);
}

void Target::give_up(const Error& error) {
  if (replies.failed.exchange(true, std::memory_order_relaxed)) return;
  given_up_ = std::make_unique<Error>(error);
  dropped_up_to_ = issued_.frame;
  runtime().tables().reads.erase_if([&](const PendingRead& read) {
    if (read.owner != handle) return false;
    // Its request may not be asked before the target works again.
    if (blameless_ && read.request != RequestId::none)
      replies.errors.keep(read.request, error.with(fields()));
    return true;
  });
  if (awaits_lock()) {
    append_sync(Opcode::withdraw);
    send();
  }
  runtime().streams().note_change();
}

void Target::recover() {
  if (!std::exchange(blameless_, false)) return;
  given_up_.reset();
  replies.failed.store(peer != nullptr && peer->failure, std::memory_order_relaxed);
}

std::optional<Error> Target::failure() const {
  if (!failed()) return std::nullopt;
  const bool settled = peer == nullptr || peer->lost() || peer->transfers_done >= issued_.transfer;
  if (!settled) return std::nullopt;
  return (given_up_ ? *given_up_ : *peer->failure).with(fields());
}

void Target::check() {
  const std::optional<Error> error = failure();
  if (!error) return;
  mark_clean();  // So that a later flush of all targets is about the others.
  throw Error(*error);
}

void Target::fail(Lock& lock) {
  for (;;) wait(lock, {WaitReason::operations, "a failed transfer to end"}, [] { return false; });
}

Fields Target::fields() const {
  Fields fields;
  if (last_call_ != nullptr) {
    const char* op = std::string_view(last_call_).starts_with("MPI_") ? last_call_ + 4 : last_call_;
    fields.add("op", lower(op)).add("bytes", last_bytes_);
  }
  if (key) fields.add("key", Hex{part.key.value}).add("key_kind", name_of(part.key.kind));
  return peer != nullptr ? fields.add(runtime().streams().way_to(*peer)) : fields;
}

void Target::mark_dirty() {
  if (dirty_.load(std::memory_order_relaxed)) return;
  dirty_index_ = context_.dirty.size();
  context_.dirty.push_back(this);
  dirty_.store(true, std::memory_order_relaxed);
  context_.any_dirty.store(true, std::memory_order_relaxed);
}

void Target::mark_clean() {
  if (!dirty_.load(std::memory_order_relaxed)) return;
  Target* last = context_.dirty.back();
  context_.dirty[dirty_index_] = last;
  last->dirty_index_ = dirty_index_;
  context_.dirty.pop_back();
  last_read_ = 0;
  // Released, for the thread whose flush finds nothing to do and takes no lock.
  dirty_.store(false, std::memory_order_release);
  context_.any_dirty.store(!context_.dirty.empty(), std::memory_order_release);
}

}  // namespace transom::osc
