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

bool note_breach(Exposure& exposure, const std::byte* body) {
  auto breach = load<Breach>(body);
  breach.culprit_lives = body[offsetof(Breach, culprit_lives)] != std::byte{0};
  if (static_cast<std::size_t>(breach.culprit) >= exposure.cards.size()) return false;
  if (breach.code != Errc::timeout && breach.code != Errc::sync) breach.code = Errc::transport;
  if (!exposure.breach || breach.barrier < exposure.breach->barrier) exposure.breach = breach;
  return true;
}

Error error_for(Errc code, const Refusal& refusal, const Fields& fields) {
  if (code == Errc::gpu) return {code, concat("at the target, ", refusal.cause.view()), fields};
  if (code != Errc::range) return {Errc::invalid_key, "the target has freed the window", fields};
  return {code,
          concat("the memory at ", Hex{static_cast<std::uint64_t>(refusal.run.offset)},
                 " is not attached to the window there"),
          fields};
}

}  // namespace

Executor::Origin Executor::origin_for(progress::Peer& peer, const Selection& selection) const noexcept {
  Exposure** exposure = tables_.exposures.find(selection.window);
  return {peer, selection, exposure != nullptr ? *exposure : nullptr};
}

std::size_t Executor::execute(progress::Peer& from, Bytes records) {
  const Holding holding{*this};
  return run(origin_for(from, tables_.selection_of(from)), records);
}

std::size_t Executor::run(Origin origin, Bytes records) {
  std::size_t done = 0;
  while (done < records.size()) {
    if (origin.exposure != nullptr && origin.exposure->plain() && batch_.stage == nullptr) {
      done += run_blocks(origin, records.subspan(done));
      if (done == records.size()) break;
    }
    done += deliver_blocks(origin.peer, records.subspan(done));
    if (done == records.size()) break;

    const std::byte* record = records.data() + done;
    const std::size_t left = records.size() - done;
    const auto header = left >= sizeof(RecordHeader) ? load<RecordHeader>(record) : RecordHeader{};
    const std::uint64_t bytes = record_bytes(header);

    if (batch_.stage != nullptr && !has_place(header.kind) && header.kind != Kind::data) settle();
    Outcome outcome = Outcome::done;
    if (bytes > left) {
      outcome = Outcome::malformed;
    } else if (header.kind >= Kind::data) {
      outcome = execute_answer(origin.peer, header, record + sizeof header);
    } else if (header.kind == Kind::select) {
      origin.selection = tables_.selection_of(origin.peer) = load<Selection>(record + sizeof header);
      origin.exposure = origin_for(origin.peer, origin.selection).exposure;
    } else if (origin.exposure == nullptr || origin.exposure->queue.empty() || !needs_lock(header.kind) ||
               !park(*origin.exposure, origin.selection.rank, {record, bytes})) {
      outcome = has_place(header.kind) ? execute_access(origin, header, record)
                                       : execute_control(origin, header, record + sizeof header);
    }

    if (outcome == Outcome::blocked) break;
    if (outcome == Outcome::malformed) {
      const Error error(Errc::transport, "the peer sent a malformed record", origin.peer.fields());
      counters.add(Counter::dropped_frames);
      error.report();
      streams_->on_failure(origin.peer, error);
    }
    done = outcome == Outcome::done ? done + bytes : records.size();
  }
  if (batch_.stage != nullptr) settle();
  return done;
}

Executor::Outcome Executor::execute_access(const Origin& origin, RecordHeader header,
                                           const std::byte* record) {
  const Access access(header, record);
  if (!access.well_formed(header, origin.peer.payload)) return Outcome::malformed;
  for (const Run& run : access.runs()) {
    if (origin.exposure != nullptr && origin.exposure->holds(run)) continue;
    const Errc code = origin.exposure != nullptr ? Errc::range : Errc::invalid_key;
    store(answer(origin.peer, {Kind::refused, static_cast<std::uint8_t>(code)}),
          Refusal{origin.selection.reply_to, access.read, run, {}});
    return Outcome::done;
  }
  if (header.kind == Kind::probe) return Outcome::done;
  if (accumulates(header.kind) && !hold(*origin.exposure)) return Outcome::blocked;
  if (mr::Gpu* gpu =
          origin.exposure->gpu_regions.empty() ? nullptr : gpu_of(*origin.exposure, access.runs())) {
    execute_on_gpu(*gpu, origin, header, access);
    return Outcome::done;
  }

  std::byte* result = reads(header.kind) ? answer_data(origin.peer, access.read, header.bytes) : nullptr;
  by_proxy([&] {
    accumulate(access.runs(), origin.exposure->base, header.element, op_of(header), access.payload, result);
  });
  return Outcome::done;
}

Executor::Outcome Executor::execute_control(const Origin& origin, RecordHeader header,
                                            const std::byte* body) {
  if (header.kind == Kind::end_lease) {
    const auto end = load<LeaseEnd>(body);
    if (Exposure** exposure = tables_.exposures.find(end.window)) (*exposure)->leases.erase(end.lease);
    return Outcome::done;
  }
  if (origin.exposure == nullptr) {
    // Most of these may be slower than the barrier of MPI_Win_free. One who waits learns by asking.
    return header.kind <= Kind::breach ? Outcome::done : Outcome::malformed;
  }
  Exposure& exposure = *origin.exposure;
  const Handle window = origin.selection.window;
  if (static_cast<std::uint64_t>(origin.selection.rank) >= exposure.cards.size()) return Outcome::malformed;
  switch (header.kind) {
    case Kind::ask_part:
      if (!exposure.part) return Outcome::malformed;
      store(answer_data(origin.peer, load<Handle>(body), sizeof(Part)), *exposure.part);
      break;
    case Kind::lease: lend(origin, load<LeaseRequest>(body), LeaseKey{header.detail}); break;
    case Kind::lock: request_lock(origin, mode_of(header)); break;
    case Kind::try_lock: try_lock(origin); break;
    case Kind::unlock: release_lock(window, exposure, origin.selection.rank); break;
    case Kind::withdraw: withdraw(window, exposure, origin.selection.rank); break;
    case Kind::orphan: adopt(window, exposure, {load<std::uint64_t>(body), mode_of(header)}); break;
    case Kind::recheck: recheck(window); break;
    case Kind::post: ++exposure.posts[origin.selection.rank]; break;
    case Kind::complete: exposure.completed.push_back(static_cast<int>(origin.selection.rank)); break;
    case Kind::barrier:
    case Kind::farewell: {
      if (header.detail >= exposure.rounds.size()) return Outcome::malformed;
      Exposure::Round& round = exposure.rounds[header.detail];
      ++round.arrivals;
      if (header.kind == Kind::farewell) round.farewell = true;
      break;
    }
    case Kind::breach: return note_breach(exposure, body) ? Outcome::done : Outcome::malformed;
    default: return Outcome::malformed;
  }
  return Outcome::done;
}

Executor::Outcome Executor::execute_answer(progress::Peer& from, RecordHeader header, const std::byte* body) {
  switch (header.kind) {
    case Kind::data: deliver(from, load<Handle>(body), {body + sizeof(Handle), header.bytes}); break;
    case Kind::refused: note_refusal(from, Errc{header.detail}, load<Refusal>(body)); break;
    case Kind::granted:
    case Kind::denied:
      if (Answers** answers = tables_.answers.find(load<Handle>(body))) {
        ++(*answers)->lock_answers;
        (*answers)->lock_denied = header.kind == Kind::denied;
      }
      break;
    default: return Outcome::malformed;
  }
  return Outcome::done;
}

/// What `deliver_blocks` has left.
void Executor::deliver(const progress::Peer& from, Handle handle, Bytes data) {
  const Read* read = tables_.reads.find(handle);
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

void Executor::note_refusal(const progress::Peer& from, Errc code, const Refusal& refusal) {
  const Read* read = tables_.reads.find(refusal.read);
  const RequestId request = read != nullptr ? read->request : RequestId::none;
  if (read != nullptr && read->bytes != 0) tables_.reads.erase(refusal.read);  // A probe has more records.
  if (Answers** answers = tables_.answers.find(refusal.reply_to))
    (*answers)->errors.keep(request,
                            error_for(code, refusal, from.fields().add("bytes", refusal.run.bytes())));
}

void Executor::on_failure(progress::Peer& peer) {
  tables_.answers.for_each([&](Answers* answers) {
    if (answers->peer == &peer) answers->failed.store(true, std::memory_order_relaxed);
  });
}

void Executor::lend(const Origin& origin, const LeaseRequest& request, LeaseKey wanted) {
  Exposure& exposure = *origin.exposure;
  const Bounds bounds = request.bounds;
  progress::Network* network = streams_->network();
  const bool with_key = wanted != LeaseKey::none;
  const std::optional<Residence> on_gpu = exposure.gpu_regions.find(bounds);
  const auto device = on_gpu ? on_gpu->device() : std::nullopt;
  Lease lease;
  if (exposure.attachments && bounds.begin < bounds.end && exposure.attachments->hold(bounds) &&
      (!with_key || network != nullptr) &&
      (!on_gpu || (device && wanted == LeaseKey::any && network->traits().device_memory))) {
    // If the provider has no key to give, the origin falls back to frames.
    const auto failure = attempt([&] {
      auto registration = with_key
                              ? network->registry().expose({pointer_to(bounds.begin), bounds.bytes(), device},
                                                           origin.selection.window, mr::KeyUse::lease)
                              : nullptr;
      if (registration) (lease.key = registration->key()).note(trace::KeyStep::published);
      lease.handle = exposure.leases.insert(
          {&origin.peer, static_cast<int>(origin.selection.rank), bounds, std::move(registration)});
    });
    if (failure) log(LogLevel::info, "key", origin.peer.fields().add("hint", failure->what()));
  }
  store(answer_data(origin.peer, request.read, sizeof lease), lease);
}

bool Executor::hold(Exposure& exposure) noexcept {
  AccumulateLock& lock = exposure.control->accumulate;
  if (held_ == &lock) return true;
  let_go();
  // A neighbour holds it for a moment; if it is for longer, the engine has other things to do.
  constexpr int kTries = 100;
  for (int i = 0; i < kTries && lock.held(); ++i) cpu_relax();
  if (lock.try_lock(AccumulateLock::kEngine)) held_ = &lock;
  return held_ != nullptr;
}

void Executor::let_go() noexcept {
  if (held_ != nullptr) std::exchange(held_, nullptr)->unlock();
}

}  // namespace transom::osc
