// Two engines in one process, joined by their mailboxes and polled by hand.
#pragma once

#include "osc/handlers/dispatcher.h"

namespace transom::osc {

inline constexpr std::uint32_t kJob = 77;

struct Side {
  explicit Side(int rank) : node(settings, rank, kJob) {}

  Settings settings = parse_settings([](const Setting& setting) { return setting.fallback; });
  progress::Node node;
  Tables tables;
  progress::Streams streams{node};
  Dispatcher dispatcher{tables, streams};
};

struct Pair {
  Pair() {
    exposure.base = address_of(memory.data());
    exposure.size = sizeof memory;
    exposure.shared_state = &shared_state;
    exposure.slots = slots;
    exposure.procs = procs;
    exposure.rounds.resize(4);
    window = target.tables.exposures.insert(&exposure);
    add({Opcode::select}, Selection{window, reply_to, 0});
  }

  template <class... Parts>
  void add(RecordHeader header, const Parts&... parts) {
    std::byte* next = store(origin.streams.append(peer, record_bytes(header)), header);
    ((next = store(next, parts)), ...);
    std::ignore = next;
  }

  Handle add_get(Address offset, std::int64_t& into) {
    const Handle read = origin.tables.reads.insert({&peer, reply_to, sizeof into, address_of(&into)});
    add({.opcode = Opcode::get, .bytes = sizeof into}, read, offset);
    return read;
  }

  void add_sum(std::int64_t value) {
    add({Opcode::accumulate, static_cast<std::uint8_t>(Op::sum), Element::i64, 0, sizeof value}, Address{0},
        value);
  }

  /// True if all that was sent has been acknowledged.
  bool exchange() {
    origin.streams.want_ack(peer, peer.open_number);
    origin.streams.send(peer);
    const std::uint64_t sent = peer.open_number - 1;
    target.streams.poll(Clock::now());
    origin.streams.poll(Clock::now());
    return peer.acked >= sent;
  }

  EngineMutex mutex;
  Lock engine_lock{mutex};  ///< One for both sides, held throughout.
  Side origin{0};
  Side target{1};
  progress::Peer& peer = origin.streams.connect(target.node.proc(), {});
  std::array<std::int64_t, 2> memory{5, 6};
  SharedState shared_state;
  std::array<LocalSlot, 2> slots;
  std::array<progress::ProcInfo, 2> procs{origin.node.proc(), target.node.proc()};
  Exposure exposure;
  Handle window;
  ReplyState replies;
  Handle reply_to = origin.tables.replies.insert(&replies);
};

}  // namespace transom::osc
