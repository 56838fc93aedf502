// Operations as packets: sending them in an order that is allowed, and executing those that arrive.

#include <algorithm>
#include <cstring>

#include "objects.h"
#include "osc/handlers/proxy_access.h"

namespace strict {
namespace {

using Kind = Packet::Kind;

/// How long a write that is only transmit-complete takes to land, unless a read pushes it.
constexpr auto kLandingTime = std::chrono::milliseconds(5);

constexpr std::size_t kSendsBeforeFault = 4;

Packet packet_of(const Buffer& buffer) {
  Packet packet{};
  std::memcpy(&packet, buffer.data(), sizeof packet);
  return packet;
}

void append(Buffer& buffer, const void* data, std::size_t bytes) {
  buffer.insert(buffer.end(), static_cast<const char*>(data), static_cast<const char*>(data) + bytes);
}

/// The orders, any of which keeps `later` behind `earlier`.
std::uint64_t orders_between(const Packet& earlier, const Packet& later) {
  if (earlier.kind == Kind::send || later.kind == Kind::send)
    return earlier.kind == later.kind ? FI_ORDER_SAS : 0;
  if (earlier.kind == Kind::atomic && later.kind == Kind::atomic) {
    if (earlier.op == FI_ATOMIC_READ)
      return later.op == FI_ATOMIC_READ ? FI_ORDER_ATOMIC_RAR : FI_ORDER_ATOMIC_WAR;
    return later.op == FI_ATOMIC_READ ? FI_ORDER_ATOMIC_RAW : FI_ORDER_ATOMIC_WAW;
  }
  if (earlier.kind == Kind::atomic || later.kind == Kind::atomic) return 0;
  if (earlier.kind == Kind::read) return later.kind == Kind::read ? FI_ORDER_RMA_RAR : FI_ORDER_RMA_WAR;
  return later.kind == Kind::read ? FI_ORDER_RMA_RAW : FI_ORDER_RMA_WAW;
}

/// An order holds only up to the size that goes with it.
std::uint64_t order_of(const Endpoint& endpoint) {
  const fi_info& info = *endpoint.domain.info;
  return info.tx_attr->msg_order & (info.ep_attr->max_order_waw_size != 0 ? ~std::uint64_t{0} : FI_ORDER_SAS);
}

void report(Endpoint& endpoint, const Operation& operation, int error) {
  release(endpoint.domain, operation);
  if (operation.injected && error == 0) return;
  fi_cq_err_entry entry{};
  entry.op_context = operation.context;
  entry.err = error;
  entry.prov_errno = error == FI_EIO ? 42 : 0;
  endpoint.queue->entries.push_back(entry);
}

void complete(Endpoint& endpoint, std::uint64_t id, int error) {
  if (const auto found = endpoint.sent.extract(id)) report(endpoint, found.mapped(), error);
}

void enqueue(Endpoint& endpoint, fi_addr_t to, Carrier carrier) {
  auto owned = std::make_unique<Carrier>(std::move(carrier));
  endpoint.outgoing[to].push_back(owned.get());
  endpoint.domain.carriers.emplace(owned.get(), std::move(owned));
}

void launch(Endpoint& endpoint, Operation operation) {
  if (!operation.injected && endpoint.domain.dice.fails_operation())
    return report(endpoint, operation, FI_EIO);
  if (operation.packet.kind == Kind::send && ++endpoint.sends > kSendsBeforeFault) {
    if (endpoint.domain.dice.has("link")) return report(endpoint, operation, FI_EHOSTUNREACH);
    const bool first = endpoint.sends == kSendsBeforeFault + 1;
    if (first && endpoint.domain.dice.has("congestion"))
      endpoint.congested_until = Clock::now() + std::chrono::seconds(3);
    if (first && endpoint.domain.dice.has("stray"))
      report(endpoint, {.packet = {Kind::send}, .injected = true}, FI_EIO);
  }
  const std::uint64_t id = operation.packet.id;
  Carrier carrier{&endpoint, {}, false, operation.packet.answered ? 0 : id, id};
  append(carrier.buffer, &operation.packet, sizeof(Packet));
  append(carrier.buffer, operation.copy.data(), operation.copy.size());
  for (const iovec source : operation.sources) append(carrier.buffer, source.iov_base, source.iov_len);
  enqueue(endpoint, operation.to, std::move(carrier));
  endpoint.sent.emplace(id, std::move(operation));
}

void launch_due(Endpoint& endpoint, Clock::time_point now) {
  const std::uint64_t order = order_of(endpoint);
  for (auto next = endpoint.waiting.begin(); next != endpoint.waiting.end();) {
    const auto holds_back = [&](const Operation& earlier) {
      return earlier.to == next->to && (orders_between(earlier.packet, next->packet) & order) != 0;
    };
    if (next->due > now || std::any_of(endpoint.waiting.begin(), next, holds_back)) {
      ++next;
      continue;
    }
    launch(endpoint, std::move(*next));
    next = endpoint.waiting.erase(next);
  }
}

void execute(Endpoint& endpoint, const Buffer& buffer) {
  const Packet packet = packet_of(buffer);
  const char* data = buffer.data() + sizeof packet;
  const Packet answer{.kind = Kind::reply, .id = packet.id};
  Carrier reply{&endpoint, {}};
  append(reply.buffer, &answer, sizeof answer);
  char* memory = resolve(
      endpoint, packet,
      (packet.kind != Kind::write ? FI_REMOTE_READ : 0) | (packet.kind != Kind::read ? FI_REMOTE_WRITE : 0));
  if (memory == nullptr) return;
  transom::osc::by_proxy([&] {
    if (packet.kind == Kind::write) return write_memory(memory, data, packet.bytes);
    before_reading(memory);
    append(reply.buffer, memory, packet.bytes);
    if (packet.kind == Kind::atomic) apply_atomic(packet, memory, data);
  });
  if (!packet.answered) return;
  const auto [origin, is_new] = endpoint.known.try_emplace(packet.from);
  if (is_new) fi_av_insert(endpoint.addresses, packet.from.data(), 1, &origin->second, 0, nullptr);
  enqueue(endpoint, origin->second, std::move(reply));
}

/// Lands those that are due, and those that `next` is ordered behind.
void land_writes(Endpoint& endpoint, Clock::time_point now, const Packet* next) {
  const std::uint64_t order = order_of(endpoint);
  std::erase_if(endpoint.unapplied, [&](const auto& entry) {
    const Packet packet = packet_of(entry.second);
    const bool pushed =
        next != nullptr && next->from == packet.from && (orders_between(packet, *next) & order) != 0;
    if (pushed || entry.first <= now) execute(endpoint, entry.second);
    return pushed || entry.first <= now;
  });
}

void on_packet(Endpoint& endpoint, Buffer buffer) {
  const Packet packet = packet_of(buffer);
  if (packet.kind == Kind::send || packet.kind == Kind::reply) count_arrival();
  if (packet.kind == Kind::send) {
    endpoint.unexpected.push_back(std::move(buffer));
  } else if (packet.kind == Kind::reply) {
    const auto found = endpoint.sent.find(packet.id);
    if (found == endpoint.sent.end()) return;
    const iovec result = found->second.result;
    write_memory(result.iov_base, buffer.data() + sizeof packet, result.iov_len);
    complete(endpoint, packet.id, 0);
  } else if (packet.answered) {
    land_writes(endpoint, Clock::now(), &packet);
    execute(endpoint, buffer);
  } else {
    endpoint.unapplied.emplace_back(Clock::now() + kLandingTime, std::move(buffer));
  }
}

void match_receives(Endpoint& endpoint) {
  for (; !endpoint.unexpected.empty() && !endpoint.receives.empty(); endpoint.unexpected.pop_front()) {
    const Buffer& message = endpoint.unexpected.front();
    const std::size_t bytes = message.size() - sizeof(Packet);
    Operation& receive = endpoint.receives.front();
    iovec& room = receive.result;
    require(bytes <= room.iov_len, "a message is longer than its receive");
    std::memcpy(room.iov_base, message.data() + sizeof(Packet), bytes);
    const bool multi = receive.min_left != 0;
    fi_cq_err_entry entry{};
    entry.op_context = receive.context;
    entry.len = bytes;
    entry.buf = multi ? room.iov_base : nullptr;
    endpoint.queue->entries.push_back(entry);
    room = {static_cast<char*>(room.iov_base) + bytes, room.iov_len - bytes};
    if (multi && room.iov_len >= receive.min_left) continue;
    if (multi) {
      // The release comes with the last message, or after it.
      entry.len = 0;
      if (bytes % 16 == 0) endpoint.queue->entries.push_back(entry);
      endpoint.queue->entries.back().flags = FI_MULTI_RECV;
    }
    release(endpoint.domain, receive);
    endpoint.receives.pop_front();
  }
}

}  // namespace

void post_carrier(Carrier& carrier) {
  require(fi_recv(carrier.endpoint->real, carrier.buffer.data(), carrier.buffer.size(), nullptr,
                  FI_ADDR_UNSPEC, &carrier) == 0,
          "the real provider takes no receive");
}

bool advance(Endpoint& endpoint) {
  const Clock::time_point now = Clock::now();
  launch_due(endpoint, now);
  land_writes(endpoint, now, nullptr);
  match_receives(endpoint);
  for (auto next = endpoint.outgoing.begin(); next != endpoint.outgoing.end();) {
    auto& [to, carriers] = *next;
    while (!carriers.empty() &&
           fi_send(endpoint.real, carriers.front()->buffer.data(), carriers.front()->buffer.size(), nullptr,
                   to, carriers.front()) == 0) {
      carriers.pop_front();
    }
    next = carriers.empty() ? endpoint.outgoing.erase(next) : std::next(next);
  }
  return !endpoint.waiting.empty() || !endpoint.unapplied.empty() || !endpoint.outgoing.empty();
}

void on_real_completion(Domain& domain, void* context, std::size_t bytes, int error) {
  const auto found = domain.carriers.find(static_cast<Carrier*>(context));
  if (found == domain.carriers.end() || found->second->endpoint == nullptr) return;
  Carrier& carrier = *found->second;
  if (carrier.receives) {
    if (error == 0)
      on_packet(*carrier.endpoint, Buffer(carrier.buffer.data(), carrier.buffer.data() + bytes));
    return post_carrier(carrier);
  }
  complete(*carrier.endpoint, error != 0 ? carrier.carries : carrier.completes, error);
  domain.carriers.erase(found);
}

}  // namespace strict
