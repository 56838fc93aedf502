#include "osc/handlers/dispatcher.h"

#include "datatype/accumulate.h"
#include "osc/handlers/atomic_relay.h"
#include "osc/handlers/copy_offers.h"
#include "osc/handlers/leases.h"
#include "osc/handlers/proxy_access.h"
#include "telemetry/counters.h"

namespace transom::osc {
namespace {

LockMode mode_of(RecordHeader header) { return header.detail == 0 ? LockMode::shared : LockMode::exclusive; }

/// Returns false if the record is malformed.
bool note_barrier_failure(Exposure& exposure, const std::byte* body) {
  auto failure = load<BarrierFailure>(body);
  failure.culprit_lives = body[offsetof(BarrierFailure, culprit_lives)] != std::byte{0};
  if (static_cast<std::size_t>(failure.culprit) >= exposure.procs.size()) return false;
  if (failure.code != Errc::timeout && failure.code != Errc::sync) failure.code = Errc::transport;
  if (!exposure.barrier_failure || failure.barrier < exposure.barrier_failure->barrier)
    exposure.barrier_failure = failure;
  return true;
}

Error nack_error(Errc code, const Nack& nack, const Fields& fields) {
  if (code == Errc::gpu) return {code, concat("at the target, ", nack.cause.view()), fields};
  if (code == Errc::notification)
    return {
        code,
        concat("the target has no counter ", nack.run.offset, ", against mpi_assert_same_num_notifications"),
        fields};
  if (code != Errc::range) return {Errc::invalid_key, "the target has freed the window", fields};
  return {code,
          concat("the memory at ", Hex{static_cast<std::uint64_t>(nack.run.offset)},
                 " is not attached to the window there"),
          fields};
}

}  // namespace

Dispatcher::Dispatcher(Tables& tables, progress::Streams& streams)
    : tables_(tables),
      streams_(streams),
      gpu_(tables, streams),
      locks_(tables, streams,
             [this](const Sender& sender, Bytes parked) {
               const AccumulateHold::Scope scope{hold_};
               return run(sender, parked);
             }),
      global_locks_(tables, streams),
      status_(tables, streams, locks_, global_locks_) {
  streams.set_receiver(*this);
}

bool Dispatcher::resume_work() {
  gpu_.advance();
  return locks_.resume() || !gpu_.empty();
}

std::size_t Dispatcher::execute(progress::Peer& from, Bytes records) {
  TRANSOM_ASSERT(engine_locked());
  const AccumulateHold::Scope scope{hold_};
  const Selection& selection = tables_.selection_of(from);
  return run({from, selection, tables_.exposure_of(selection.window)}, records);
}

/// Returns the bytes that it has dealt with. That is all of them, unless a record is blocked.
std::size_t Dispatcher::run(Sender sender, Bytes records) {
  std::size_t done = 0;
  while (done < records.size()) {
    if (sender.exposure != nullptr && sender.exposure->plain()) {
      done += run_fast(sender, records.subspan(done));
      if (done == records.size()) break;
    }
    done += deliver_fast(sender.peer, records.subspan(done));
    if (done == records.size()) break;

    const std::size_t left = records.size() - done;
    const auto header = left >= sizeof(RecordHeader) ? load<RecordHeader>(&records[done]) : RecordHeader{};
    const std::uint64_t bytes = record_bytes(header);
    if (sender.peer.copying && !has_place(header.opcode) && header.opcode != Opcode::data) break;
    const Outcome outcome =
        bytes <= left ? execute_record(sender, header, records.subspan(done, bytes)) : Outcome::malformed;

    if (outcome == Outcome::blocked) break;
    if (outcome == Outcome::malformed) {
      const Error error(Errc::transport, "the peer sent a malformed record", sender.peer.fields());
      counters.add(Counter::dropped_frames);
      error.report();
      streams_.on_failure(sender.peer, error);
    }
    done = outcome == Outcome::done ? done + bytes : records.size();
  }
  return done;
}

inline Dispatcher::Outcome Dispatcher::execute_record(Sender& sender, RecordHeader header, Bytes record) {
  const RecordClass record_class = class_of(header.opcode);
  if (sender.exposure != nullptr && sender.exposure->parks() && !sender.replayed &&
      (record_class == RecordClass::access || record_class == RecordClass::sync)) {
    if (LockServer::replaying(*sender.exposure, sender.selection.rank)) return Outcome::blocked;
    if (needs_lock(header.opcode) && LockServer::park(sender, record)) return Outcome::done;
  }
  const std::byte* body = record.data() + sizeof header;
  switch (record_class) {
    case RecordClass::access: return execute_access(sender, header, record.data());
    case RecordClass::sync: return execute_sync(sender, header, body);
    case RecordClass::reply: return execute_reply(sender.peer, header, body);
    case RecordClass::global_lock:
      if (!global_locks_.on_message(&sender.peer, header.opcode, load<GlobalLockMessage>(body))) break;
      return Outcome::done;
    case RecordClass::selection:
      sender.selection = tables_.selection_of(sender.peer) = load<Selection>(body);
      sender.exposure = tables_.exposure_of(sender.selection.window);
      return Outcome::done;
    case RecordClass::padding: return Outcome::done;
    case RecordClass::unknown: break;
  }
  return Outcome::malformed;
}

Dispatcher::Outcome Dispatcher::execute_access(const Sender& sender, RecordHeader header,
                                               const std::byte* record) {
  const DecodedRecord access(header, record);
  if (!access.well_formed(header, sender.peer.payload)) return Outcome::malformed;
  for (const Run& run : access.runs()) {
    if (sender.exposure != nullptr && sender.exposure->holds(run)) continue;
    append_nack(streams_, sender.peer, sender.exposure != nullptr ? Errc::range : Errc::invalid_key,
                {sender.selection.reply_to, access.read, run, {}});
    return Outcome::done;
  }
  if (header.opcode == Opcode::probe) return Outcome::done;
  Exposure& exposure = *sender.exposure;
  if (mr::Gpu* gpu = exposure.gpu_regions.empty() ? nullptr : GpuBatch::gpu_of(exposure, access.runs())) {
    hold_.release();  // The batch holds the accumulate lock itself, for as long as its copies take.
    return done_if(gpu_.execute(*gpu, sender, header, access));
  }
  if (accumulates(header.opcode) && !hold_.take(exposure.shared_state->accumulate)) return Outcome::blocked;

  std::byte* result =
      reads(header.opcode) ? append_data(streams_, sender.peer, access.read, header.bytes) : nullptr;
  by_proxy([&] {
    accumulate(access.runs(), exposure.base, header.element, op_of(header), access.payload, result);
  });
  return Outcome::done;
}

Dispatcher::Outcome Dispatcher::execute_sync(const Sender& sender, RecordHeader header,
                                             const std::byte* body) {
  if (header.opcode == Opcode::end_lease) {
    const auto end = load<LeaseEnd>(body);
    if (Exposure* exposure = tables_.exposure_of(end.window)) exposure->leases->erase(end.lease);
    return Outcome::done;
  }
  // Most of these records may be slower than the barrier of MPI_Win_free. An origin that waits for a reply
  // learns by a StatusQuery that the window is gone.
  if (sender.exposure == nullptr) return Outcome::done;
  Exposure& exposure = *sender.exposure;
  const Handle window = sender.selection.window;
  const std::int64_t rank = sender.selection.rank;
  if (static_cast<std::uint64_t>(rank) >= exposure.procs.size()) return Outcome::malformed;
  switch (header.opcode) {
    case Opcode::ask_part:
      if (!exposure.part) return Outcome::malformed;
      store(append_data(streams_, sender.peer, load<Handle>(body), sizeof(Part)), *exposure.part);
      break;
    case Opcode::lease:
      grant_lease(tables_, streams_, sender, load<LeaseRequest>(body), LeaseKey{header.detail});
      break;
    case Opcode::keep_lease: return done_if(grant_kept_lease(tables_, streams_, sender, load<Bounds>(body)));
    case Opcode::relay_atomic:
      if (!may_relay(streams_, exposure, load<RelayedAtomic>(body))) return Outcome::malformed;
      return done_if(relay_atomic(tables_, streams_, sender, load<RelayedAtomic>(body)));
    case Opcode::ask_lock_key:
      if (!exposure.provider_lock) return Outcome::malformed;
      store(append_data(streams_, sender.peer, load<Handle>(body), sizeof(mr::KeyDescriptor)),
            exposure.provider_lock->registration->key());
      break;
    case Opcode::ask_counters:
      store(append_data(streams_, sender.peer, load<Handle>(body), sizeof(CounterTable)),
            exposure.counters
                ? CounterTable{exposure.counters->values.size(), exposure.counters->block.place()}
                : CounterTable{});
      break;
    case Opcode::notify: return notify(sender, load<std::uint64_t>(body)), Outcome::done;
    case Opcode::offer_copy:
      take_offer(sender, load<CopyOffer>(body), Opcode{header.detail} == Opcode::put);
      break;
    case Opcode::lock: locks_.request(sender, mode_of(header)); break;
    case Opcode::try_lock: locks_.try_shared(sender); break;
    case Opcode::unlock: locks_.release(window, exposure, rank); break;
    case Opcode::withdraw: locks_.withdraw(sender); break;
    case Opcode::orphan: locks_.adopt(window, exposure, {load<std::uint64_t>(body), mode_of(header)}); break;
    case Opcode::recheck: locks_.recheck(window); break;
    case Opcode::post: ++(*exposure.posts)[rank]; break;
    case Opcode::complete: exposure.completed.push_back(static_cast<int>(rank)); break;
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
    case Opcode::data:
      return done_if(deliver(from, load<Handle>(body), {body + sizeof(Handle), header.bytes}));
    case Opcode::nack: note_nack(from, Errc{header.detail}, load<Nack>(body)); break;
    case Opcode::lease_kept: take_kept_lease(tables_, streams_, from, load<KeptLeaseGrant>(body)); break;
    case Opcode::recall_lease: take_recall(tables_, streams_, from, load<LeaseRecall>(body)); break;
    default:
      TRANSOM_ASSERT(header.opcode == Opcode::granted || header.opcode == Opcode::denied);
      if (ReplyState** replies = tables_.replies.find(load<Handle>(body))) {
        ++(*replies)->lock_replies;
        (*replies)->lock_denied = header.opcode == Opcode::denied;
      }
  }
  return Outcome::done;
}

/// For the data that `deliver_fast` has left: to be scattered, bound for a GPU, or stale. False if it is
/// blocked.
bool Dispatcher::deliver(progress::Peer& from, Handle handle, Bytes data) {
  const PendingRead* read = tables_.reads.find(handle);
  if (read == nullptr || read->peer != &from || read->bytes != data.size() || !read->scatter) {
    counters.add(Counter::stale_completions);
    log(LogLevel::debug, "completion", from.fields().add("hint", "ignored data that no get is waiting for"));
    return true;
  }
  if (read->scatter->gpu == nullptr) {
    read->scatter->cursor.unpack(data.data(), data.size());
  } else if (!gpu_.deliver(from, *read, data)) {
    return false;
  }
  tables_.reads.erase(handle);
  return true;
}

void Dispatcher::notify(const Sender& sender, std::uint64_t index) {
  const NotificationCounters* all = sender.exposure->counters.get();
  if (all != nullptr && index < all->values.size()) return void(all->values[index].fetch_add(1));
  append_nack(streams_, sender.peer, Errc::notification,
              {sender.selection.reply_to, Handle::none, {static_cast<Address>(index), 0, 0, 1}, {}});
}

void Dispatcher::note_nack(const progress::Peer& from, Errc code, const Nack& nack) {
  const PendingRead* read = tables_.reads.find(nack.read);
  const RequestId request = read != nullptr ? read->request : RequestId::none;
  if (read != nullptr && read->bytes != 0) tables_.reads.erase(nack.read);  // A probe has more records.
  if (ReplyState** replies = tables_.replies.find(nack.reply_to))
    (*replies)->errors.keep(request, nack_error(code, nack, from.fields().add("bytes", nack.run.bytes())));
}

void Dispatcher::on_failure(progress::Peer& peer) {
  tables_.replies.for_each([&](Handle /*handle*/, ReplyState* replies) {
    if (replies->peer == &peer) replies->failed.store(true, std::memory_order_relaxed);
  });
}

}  // namespace transom::osc
