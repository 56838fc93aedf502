#include "osc/handlers/dispatcher.h"

#include "datatype/accumulate.h"
#include "osc/handlers/proxy_access.h"
#include "telemetry/counters.h"

namespace transom::osc {
namespace {

bool park(Exposure& exposure, std::int64_t rank, Bytes record) {
  const auto waiter = exposure.waiters.find(rank);
  if (waiter == exposure.waiters.end()) return false;
  waiter->second->parked.insert(waiter->second->parked.end(), record.begin(), record.end());
  return true;
}

LockMode mode_of(RecordHeader header) { return header.detail == 0 ? LockMode::shared : LockMode::exclusive; }

bool note_barrier_failure(Exposure& exposure, const std::byte* body) {
  auto barrier_failure = load<BarrierFailure>(body);
  barrier_failure.culprit_lives = body[offsetof(BarrierFailure, culprit_lives)] != std::byte{0};
  if (static_cast<std::size_t>(barrier_failure.culprit) >= exposure.procs.size()) return false;
  if (barrier_failure.code != Errc::timeout && barrier_failure.code != Errc::sync)
    barrier_failure.code = Errc::transport;
  if (!exposure.barrier_failure || barrier_failure.barrier < exposure.barrier_failure->barrier)
    exposure.barrier_failure = barrier_failure;
  return true;
}

Error error_for(Errc code, const Nack& nack, const Fields& fields) {
  if (code == Errc::gpu) return {code, concat("at the target, ", nack.cause.view()), fields};
  if (code != Errc::range) return {Errc::invalid_key, "the target has freed the window", fields};
  return {code,
          concat("the memory at ", Hex{static_cast<std::uint64_t>(nack.run.offset)},
                 " is not attached to the window there"),
          fields};
}

}  // namespace

Dispatcher::Sender Dispatcher::sender_for(progress::Peer& peer, const Selection& selection) const noexcept {
  Exposure** exposure = tables_.exposures.find(selection.window);
  return {peer, selection, exposure != nullptr ? *exposure : nullptr};
}

std::size_t Dispatcher::execute(progress::Peer& from, Bytes records) {
  const Holding holding{*this};
  return run(sender_for(from, tables_.selection_of(from)), records);
}

std::size_t Dispatcher::run(Sender sender, Bytes records) {
  std::size_t done = 0;
  while (done < records.size()) {
    if (sender.exposure != nullptr && sender.exposure->plain() && batch_.staging == nullptr) {
      done += run_fast(sender, records.subspan(done));
      if (done == records.size()) break;
    }
    done += deliver_fast(sender.peer, records.subspan(done));
    if (done == records.size()) break;

    const std::byte* record = records.data() + done;
    const std::size_t left = records.size() - done;
    const auto header = left >= sizeof(RecordHeader) ? load<RecordHeader>(record) : RecordHeader{};
    const std::uint64_t bytes = record_bytes(header);

    if (batch_.staging != nullptr && !has_place(header.opcode) && header.opcode != Opcode::data) settle();
    Outcome outcome = Outcome::done;
    if (bytes > left) {
      outcome = Outcome::malformed;
    } else if (header.opcode >= Opcode::data) {
      outcome = execute_reply(sender.peer, header, record + sizeof header);
    } else if (header.opcode == Opcode::select) {
      sender.selection = tables_.selection_of(sender.peer) = load<Selection>(record + sizeof header);
      sender.exposure = sender_for(sender.peer, sender.selection).exposure;
    } else if (sender.exposure == nullptr || sender.exposure->queue.empty() || !needs_lock(header.opcode) ||
               !park(*sender.exposure, sender.selection.rank, {record, bytes})) {
      outcome = has_place(header.opcode) ? execute_access(sender, header, record)
                                         : execute_sync(sender, header, record + sizeof header);
    }

    if (outcome == Outcome::blocked) break;
    if (outcome == Outcome::malformed) {
      const Error error(Errc::transport, "the peer sent a malformed record", sender.peer.fields());
      counters.add(Counter::dropped_frames);
      error.report();
      streams_->on_failure(sender.peer, error);
    }
    done = outcome == Outcome::done ? done + bytes : records.size();
  }
  if (batch_.staging != nullptr) settle();
  return done;
}

Dispatcher::Outcome Dispatcher::execute_access(const Sender& sender, RecordHeader header,
                                               const std::byte* record) {
  const DecodedRecord access(header, record);
  if (!access.well_formed(header, sender.peer.payload)) return Outcome::malformed;
  for (const Run& run : access.runs()) {
    if (sender.exposure != nullptr && sender.exposure->holds(run)) continue;
    const Errc code = sender.exposure != nullptr ? Errc::range : Errc::invalid_key;
    store(append_reply(sender.peer, {Opcode::nack, static_cast<std::uint8_t>(code)}),
          Nack{sender.selection.reply_to, access.read, run, {}});
    return Outcome::done;
  }
  if (header.opcode == Opcode::probe) return Outcome::done;
  if (accumulates(header.opcode) && !hold(*sender.exposure)) return Outcome::blocked;
  if (mr::Gpu* gpu =
          sender.exposure->gpu_regions.empty() ? nullptr : gpu_of(*sender.exposure, access.runs())) {
    execute_on_gpu(*gpu, sender, header, access);
    return Outcome::done;
  }

  std::byte* result = reads(header.opcode) ? append_data(sender.peer, access.read, header.bytes) : nullptr;
  by_proxy([&] {
    accumulate(access.runs(), sender.exposure->base, header.element, op_of(header), access.payload, result);
  });
  return Outcome::done;
}

Dispatcher::Outcome Dispatcher::execute_sync(const Sender& sender, RecordHeader header,
                                             const std::byte* body) {
  if (header.opcode == Opcode::end_lease) {
    const auto end = load<LeaseEnd>(body);
    if (Exposure** exposure = tables_.exposures.find(end.window)) (*exposure)->leases.erase(end.lease);
    return Outcome::done;
  }
  if (sender.exposure == nullptr) {
    // Most of these may be slower than the barrier of MPI_Win_free. One who waits learns by asking.
    return header.opcode <= Opcode::barrier_failure ? Outcome::done : Outcome::malformed;
  }
  Exposure& exposure = *sender.exposure;
  const Handle window = sender.selection.window;
  if (static_cast<std::uint64_t>(sender.selection.rank) >= exposure.procs.size()) return Outcome::malformed;
  switch (header.opcode) {
    case Opcode::ask_part:
      if (!exposure.part) return Outcome::malformed;
      store(append_data(sender.peer, load<Handle>(body), sizeof(Part)), *exposure.part);
      break;
    case Opcode::lease: lend(sender, load<LeaseRequest>(body), LeaseKey{header.detail}); break;
    case Opcode::lock: request_lock(sender, mode_of(header)); break;
    case Opcode::try_lock: try_lock(sender); break;
    case Opcode::unlock: release_lock(window, exposure, sender.selection.rank); break;
    case Opcode::withdraw: withdraw(window, exposure, sender.selection.rank); break;
    case Opcode::orphan: adopt(window, exposure, {load<std::uint64_t>(body), mode_of(header)}); break;
    case Opcode::recheck: recheck(window); break;
    case Opcode::post: ++exposure.posts[sender.selection.rank]; break;
    case Opcode::complete: exposure.completed.push_back(static_cast<int>(sender.selection.rank)); break;
    case Opcode::barrier:
    case Opcode::free_barrier: {
      if (header.detail >= exposure.rounds.size()) return Outcome::malformed;
      Exposure::Round& round = exposure.rounds[header.detail];
      ++round.arrivals;
      if (header.opcode == Opcode::free_barrier) round.free_barrier = true;
      break;
    }
    case Opcode::barrier_failure:
      return note_barrier_failure(exposure, body) ? Outcome::done : Outcome::malformed;
    default: return Outcome::malformed;
  }
  return Outcome::done;
}

Dispatcher::Outcome Dispatcher::execute_reply(progress::Peer& from, RecordHeader header,
                                              const std::byte* body) {
  switch (header.opcode) {
    case Opcode::data: deliver(from, load<Handle>(body), {body + sizeof(Handle), header.bytes}); break;
    case Opcode::nack: note_nack(from, Errc{header.detail}, load<Nack>(body)); break;
    case Opcode::granted:
    case Opcode::denied:
      if (ReplyState** replies = tables_.replies.find(load<Handle>(body))) {
        ++(*replies)->lock_replies;
        (*replies)->lock_denied = header.opcode == Opcode::denied;
      }
      break;
    default: return Outcome::malformed;
  }
  return Outcome::done;
}

/// What `deliver_fast` has left.
void Dispatcher::deliver(const progress::Peer& from, Handle handle, Bytes data) {
  const PendingRead* read = tables_.reads.find(handle);
  if (read == nullptr || read->peer != &from || read->bytes != data.size() || !read->scatter) {
    counters.add(Counter::stale_completions);
    log(LogLevel::debug, "completion", from.fields().add("hint", "ignored data that no get is waiting for"));
    return;
  }
  if (read->scatter->gpu == nullptr) {
    read->scatter->cursor.unpack(data.data(), data.size());
  } else {
    deliver_to_gpu(*read, data);
  }
  tables_.reads.erase(handle);
}

void Dispatcher::note_nack(const progress::Peer& from, Errc code, const Nack& nack) {
  const PendingRead* read = tables_.reads.find(nack.read);
  const RequestId request = read != nullptr ? read->request : RequestId::none;
  if (read != nullptr && read->bytes != 0) tables_.reads.erase(nack.read);  // A probe has more records.
  if (ReplyState** replies = tables_.replies.find(nack.reply_to))
    (*replies)->errors.keep(request, error_for(code, nack, from.fields().add("bytes", nack.run.bytes())));
}

void Dispatcher::on_failure(progress::Peer& peer) {
  tables_.replies.for_each([&](ReplyState* replies) {
    if (replies->peer == &peer) replies->failed.store(true, std::memory_order_relaxed);
  });
}

void Dispatcher::lend(const Sender& sender, const LeaseRequest& request, LeaseKey wanted) {
  Exposure& exposure = *sender.exposure;
  const Bounds bounds = request.bounds;
  progress::Network* network = streams_->network();
  const bool with_key = wanted != LeaseKey::none;
  const std::optional<MemoryLocation> on_gpu = exposure.gpu_regions.find(bounds);
  const auto device = on_gpu ? on_gpu->device() : std::nullopt;
  Lease lease;
  if (exposure.attachments && bounds.begin < bounds.end && exposure.attachments->hold(bounds) &&
      (!with_key || network != nullptr) &&
      (!on_gpu || (device && wanted == LeaseKey::any && network->traits().device_memory))) {
    // If the provider has no key to give, the origin falls back to frames.
    const auto failure = capture_error([&] {
      auto registration = with_key
                              ? network->registry().expose({pointer_to(bounds.begin), bounds.bytes(), device},
                                                           sender.selection.window, mr::KeyUse::lease)
                              : nullptr;
      if (registration) (lease.key = registration->key()).note(trace::KeyStep::published);
      lease.handle = exposure.leases.insert(
          {&sender.peer, static_cast<int>(sender.selection.rank), bounds, std::move(registration)});
    });
    if (failure) log(LogLevel::info, "key", sender.peer.fields().add("hint", failure->what()));
  }
  store(append_data(sender.peer, request.read, sizeof lease), lease);
}

bool Dispatcher::hold(Exposure& exposure) noexcept {
  AccumulateLock& lock = exposure.shared_state->accumulate;
  if (held_ == &lock) return true;
  let_go();
  // A local peer holds it for a moment; if it is for longer, the engine has other things to do.
  constexpr int kTries = 100;
  for (int i = 0; i < kTries && lock.held(); ++i) cpu_relax();
  if (lock.try_lock(AccumulateLock::kEngine)) held_ = &lock;
  return held_ != nullptr;
}

void Dispatcher::let_go() noexcept {
  if (held_ != nullptr) std::exchange(held_, nullptr)->unlock();
}

}  // namespace transom::osc
