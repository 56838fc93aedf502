#include "osc/origin/target.h"

namespace transom::osc {
namespace {

/// What may be sent ahead of a lock's grant. The target keeps it until then, outside the credits.
constexpr std::size_t kMostParked = 4 * kKiB;
/// Transfers queued for one peer. Beyond that the caller polls instead of queueing more.
constexpr std::size_t kMostTransfers = 256;

}  // namespace

void Target::select() {
  constexpr RecordHeader kSelect{Kind::select};
  store(store(runtime().streams().append(*peer, record_bytes(kSelect)), kSelect),
        Selection{part.window, handle, origin_.rank});
  peer->selected = handle;
}

void Target::make_room(Lock& lock, std::size_t cost) {
  if (failed()) fail(lock);
  if (lock_state.load(std::memory_order_relaxed) == LockState::lazy) request_lock(Kind::lock);
  if (awaits_lock() && (parked_bytes_ += cost) > kMostParked) await_lock(lock);
  if (peer->credits.available()) return;
  if (runtime().streams().want_ack(*peer, peer->open_number - 1)) send();
  wait(lock, {Subject::operations, "credit"}, [this] { return peer->credits.available(); });
  if (failed()) fail(lock);
}

std::byte* Target::signal(Kind kind, std::uint8_t detail) { return append({kind, detail}); }

void Target::await_answer(Lock& lock, Handle read, const char* what) {
  SlotTable<Read>& reads = runtime().tables().reads;
  send();
  const auto failure = attempt([&] {
    wait(lock, {Subject::operations, what}, [&] { return reads.find(read) == nullptr; });
  });
  reads.erase(read);
  if (failure) throw Error(*failure);
  if (failed()) fail(lock);
}

void Target::request_lock(Kind kind) {
  signal(kind, static_cast<std::uint8_t>(lock_mode));
  ++lock_requests_;
  parked_bytes_ = 0;
  lock_state.store(LockState::taken, std::memory_order_relaxed);
}

void Target::await_lock(Lock& lock) {
  if (lock_state.load(std::memory_order_relaxed) == LockState::lazy) request_lock(Kind::lock);
  if (!awaits_lock()) return;
  send();
  wait(lock, {Subject::lock, "the lock"},
       [this, requests = lock_requests_] { return answers.lock_answers >= requests; });
  if (failed()) fail(lock);  // The grant may have crossed the request's withdrawal.
}

void Target::await_bypass(Lock& lock) {
  if (failed()) fail(lock);
  await_lock(lock);
  const Receipt earlier{{bypass_after_, 0}, 0};
  solicit(earlier);
  wait(lock, {Subject::operations, "earlier operations"}, [&] { return reached(earlier); });
}

std::uint64_t Target::submit(Lock& lock, progress::Transfer transfer) {
  wait(lock, {Subject::operations, "earlier transfers"},
       [this] { return peer->transfers.size() < kMostTransfers; });
  if (failed()) fail(lock);
  last_call_ = current_call;
  last_bytes_ = transfer.remote.bytes();
  issued_.transfer = runtime().streams().submit(*peer, std::move(transfer));
  mark_dirty();
  return issued_.transfer;
}

void Target::await_transfers(Lock& lock, std::uint64_t number) {
  wait(lock, {Subject::operations, "earlier transfers"}, [&] { return peer->transfers_done >= number; });
}

Receipt Target::receipt(Completion completion) const noexcept {
  if (completion == Completion::remote) return {issued_, lock_requests_};
  // What went into frames has been copied. A read needs the grant only if it may have been parked.
  return {{last_read_, issued_.transfer}, last_read_ != 0 && awaits_lock() ? lock_requests_ : 0};
}

void Target::solicit(const Receipt& receipt) {
  if (runtime().streams().want_ack(*peer, receipt.mark.frame) || answers.lock_answers < receipt.lock_requests)
    send();
}

Wait Target::wait_for(const Receipt& receipt) const noexcept {
  if (answers.lock_answers < receipt.lock_requests) return {Subject::lock, "the lock"};
  return {Subject::operations, "operations to complete"};
}

void Target::await(Lock& lock, const Receipt& receipt) {
  if (answers.lock_answers < receipt.lock_requests) {
    wait(lock, wait_for(receipt), [&] { return answers.lock_answers >= receipt.lock_requests; });
  }
  wait(lock, wait_for(receipt), [&] { return reached(receipt); });
  // Once it has been given up, its acks no longer mean that data has been delivered.
  if (given_up_) fail(lock);
  if (answers.errors.any()) return report_errors();
  if (reached(this->receipt(Completion::remote))) mark_clean();
}

/// It stays dirty while it has one for the next synchronisation, which would otherwise pass it by.
void Target::report_errors() {
  const std::optional<Error> error = answers.errors.take(RequestScope::current());
  if (reached(receipt(Completion::remote)) && !answers.errors.has(RequestId::none)) mark_clean();
  if (error) throw Error(*error);
}

void Target::complete(Lock& lock, Completion completion) {
  if (completion == Completion::local) order_bypass(last_frame());
  const Receipt issued = receipt(completion);
  solicit(issued);
  await(lock, issued);
}

void Target::review(Lock& lock, std::optional<Vigil>& vigil, const Wait& wait) {
  if (failed()) return;
  if (!vigil) vigil.emplace(runtime(), wait);
  const std::optional<Verdict> verdict = vigil->review(lock, origin_, {&rank, 1});
  if (!verdict || failed()) return;
  // A target that answers is not at fault for a lock that somebody holds, unless it has freed the window.
  const bool blameless =
      verdict->culprit_lives && wait.subject != Subject::post && verdict->error.code() != Errc::invalid_key;
  // Nothing has been sent that would have to fail with this call.
  if (blameless && control != nullptr && wait.subject != Subject::operations)
    throw verdict->error.with(fields());
  blameless_ = blameless;
  if (blameless) origin_.any_blameless.store(true, std::memory_order_relaxed);
  give_up(verdict->error);
}

void Target::give_up(const Error& error) {
  if (answers.failed.exchange(true, std::memory_order_relaxed)) return;
  given_up_ = std::make_unique<Error>(error);
  dropped_up_to_ = issued_.frame;
  runtime().tables().reads.erase_if([&](const Read& read) {
    if (read.owner != handle) return false;
    // Its request may not be asked before the target works again.
    if (blameless_ && read.request != RequestId::none)
      answers.errors.keep(read.request, error.with(fields()));
    return true;
  });
  if (awaits_lock()) {
    signal(Kind::withdraw);
    send();
  }
  runtime().streams().note_change();
}

void Target::recover() {
  if (!std::exchange(blameless_, false)) return;
  given_up_.reset();
  answers.failed.store(peer != nullptr && peer->failure, std::memory_order_relaxed);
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
  for (;;) wait(lock, {Subject::operations, "a failed transfer to end"}, [] { return false; });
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
  dirty_index_ = origin_.dirty.size();
  origin_.dirty.push_back(this);
  dirty_.store(true, std::memory_order_relaxed);
  origin_.any_dirty.store(true, std::memory_order_relaxed);
}

void Target::mark_clean() {
  if (!dirty_.load(std::memory_order_relaxed)) return;
  Target* last = origin_.dirty.back();
  origin_.dirty[dirty_index_] = last;
  last->dirty_index_ = dirty_index_;
  origin_.dirty.pop_back();
  last_read_ = 0;
  // Released, for the thread whose flush finds nothing to do and takes no lock.
  dirty_.store(false, std::memory_order_release);
  origin_.any_dirty.store(!origin_.dirty.empty(), std::memory_order_release);
}

}  // namespace transom::osc
