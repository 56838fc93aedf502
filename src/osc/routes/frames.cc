// Operations as records in frames, which the target's engine executes. This route can carry anything.

#include <algorithm>

#include "datatype/cursor.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

RecordHeader header_for(Opcode opcode, const Operation& operation, std::uint64_t bytes, std::size_t runs) {
  return {opcode, static_cast<std::uint8_t>(operation.op), operation.element(),
          static_cast<std::uint8_t>(runs), static_cast<std::uint32_t>(bytes)};
}

/// Returns the handle of a read into the next `bytes` of the result buffer.
Handle read_into(Cursor& results, const Operation& operation, Channel& channel, std::uint64_t bytes) {
  const Address address = results.address();
  mr::Gpu* gpu = operation.local_gpu != nullptr ? &operation.local_gpu->gpu() : nullptr;
  std::unique_ptr<Scatter> scatter;
  if (results.contiguous() < bytes || gpu != nullptr)
    scatter = std::make_unique<Scatter>(Scatter{results, operation.result.layout->shared_from_this(), gpu});
  results.skip(bytes);
  return channel.expect(bytes, address, std::move(scatter));
}

/// Sends the operation, or only its places if `probe` names a read.
void send_chunks(Lock& lock, Target& target, const Operation& operation, std::uint64_t limit,
                 Handle probe = Handle::none) {
  const Opcode opcode = probe != Handle::none ? Opcode::probe : operation.opcode;
  Cursor there(operation.target);
  Cursor operands = operation.operands();
  Cursor results = operation.results();
  for (std::uint64_t left = operation.bytes; left != 0;) {
    const Chunk chunk(there, std::min(left, limit));
    const RecordHeader header = header_for(opcode, operation, chunk.bytes(), chunk.runs().size());
    std::byte* body = target.begin_request(lock, header, reply_bytes(header));
    if (opcode == Opcode::probe) {
      body = store(body, probe);
    } else if (reads(opcode)) {
      body = store(body, read_into(results, operation, target.channel, chunk.bytes()));
    }
    for (const Run& run : chunk.runs()) body = store(body, run);
    operands.pack(body, payload_bytes(header));
    left -= chunk.bytes();
    left != 0 ? target.channel.end_request() : target.channel.end_operation();
  }
}

void probe(Lock& lock, Target& target, const Operation& operation) {
  const RequestScope scope;
  const Handle read = target.channel.expect(0, 0);
  const auto failure = capture_error([&] {
    send_chunks(lock, target, operation, target.channel.peer->payload, read);
    target.complete(lock, Completion::remote);
  });
  target.channel.reads().erase(read);
  if (failure) throw Error(*failure);
}

void send_in_chunks(Lock& lock, Target& target, const Operation& operation) {
  std::uint64_t payload = target.channel.peer->payload;
  // In two frames at least, the target can execute one while the next travels.
  if (!reads(operation.opcode))
    payload =
        std::clamp<std::uint64_t>(operation.bytes / 2 + kCacheLine, target.channel.peer->batch, payload);
  const std::uint64_t limit =
      accumulates(operation.opcode) ? Chunk::limit_for(operation.element(), payload) : payload;
  if (target.part.dynamic) {
    // Only the target knows what is attached. If there are several records, the target checks them all
    // before the first changes anything.
    Cursor there(operation.target);
    if (Chunk(there, std::min(operation.bytes, limit)).bytes() < operation.bytes)
      probe(lock, target, operation);
  }
  send_chunks(lock, target, operation, limit);
}

}  // namespace

void probe_attached(Target& target, const Operation& operation) {
  Lock lock = target.channel.lock();
  probe(lock, target, operation);
}

void issue_frames(Target& target, const Operation& operation) {
  if (target.channel.order.transfer_before(operation.updates()) != 0) [[unlikely]] {
    Lock lock = target.channel.lock();
    target.await_earlier_transfers(lock, operation.updates());
  }
  if (operation.bytes <= target.channel.peer->payload && operation.contiguous() &&
      operation.element() != Element::short_int && operation.local_gpu == nullptr) {
    return operation.as_contiguous(
        [&](auto opcode, const ContiguousOp& single) { issue_frame_fast<opcode()>(target, single); });
  }
  operation.note(target, Route::frames);
  Lock lock = target.channel.lock();
  send_in_chunks(lock, target, operation);
}

}  // namespace transom::osc
