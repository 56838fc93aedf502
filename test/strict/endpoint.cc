// The calls on an endpoint, and their checks. wire.cc carries them out.

#include <rdma/fi_ext.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <functional>
#include <utility>

#include "objects.h"

namespace strict {
namespace {

using Kind = Packet::Kind;

constexpr char kScribble = 0x5a;

std::size_t scratch_bytes(const Domain& domain) {
  if ((domain.info->mode & FI_CONTEXT2) != 0) return sizeof(fi_context2);
  return (domain.info->mode & FI_CONTEXT) != 0 ? sizeof(fi_context) : 0;
}

void take_context(Domain& domain, void* context) {
  if (scratch_bytes(domain) == 0) return;
  if (context == nullptr || !domain.contexts.insert(context).second) breach("a context is missing or in use");
  std::memset(context, kScribble, scratch_bytes(domain));
}

/// `prepare` names the operation's buffers.
ssize_t post(fid_ep* handle, Operation operation,
             const std::function<void(const Endpoint&, Operation&)>& prepare) {
  auto& endpoint = object_of<Endpoint>(handle);
  Domain& domain = endpoint.domain;
  const std::lock_guard lock(domain.mutex);
  require(endpoint.enabled, "an endpoint is used while it is not enabled");
  require(operation.packet.bytes != 0 && operation.packet.bytes <= kMessageBytes,
          "an operation is empty or too long");
  require(operation.packet.kind == Kind::send || operation.packet.key != FI_KEY_NOTAVAIL,
          "FI_KEY_NOTAVAIL is used as a key");
  if (domain.dice.pushes_back() || Clock::now() < endpoint.congested_until ||
      endpoint.waiting.size() + endpoint.sent.size() >= kTransmitDepth)
    return -FI_EAGAIN;
  prepare(endpoint, operation);
  if (!operation.injected) take_context(domain, operation.context);
  domain.has_posted = true;
  count_post(operation.packet.kind);
  operation.packet.id = ++domain.operations;
  operation.packet.from = endpoint.name;
  operation.due = Clock::now() + std::chrono::microseconds(domain.dice.delay_us());
  endpoint.waiting.push_back(std::move(operation));
  // A thread that sleeps in the real queue would not know that more is due.
  if (advance(endpoint) && endpoint.queue->sleeping && endpoint.queue->armed)
    fi_cq_signal(endpoint.queue->real);
  return 0;
}

void add_source(const Endpoint& from, Operation& operation, iovec buffer, void* descriptor,
                std::uint64_t access) {
  operation.sources.push_back(claim(from, operation, buffer, descriptor, access));
}

bool wants_delivery(std::uint64_t flags) {
  const bool wanted = (flags & FI_DELIVERY_COMPLETE) != 0;
  require(!wanted || profile()->delivery_complete, "FI_DELIVERY_COMPLETE is asked for, and was not offered");
  return wanted;
}

ssize_t send(fid_ep* endpoint, const void* data, std::size_t bytes, void* descriptor, fi_addr_t to,
             void* context) {
  return post(endpoint, {{.kind = Kind::send, .bytes = bytes}, to, context},
              [&](const Endpoint& from, Operation& operation) {
                add_source(from, operation, {const_cast<void*>(data), bytes}, descriptor, FI_SEND);
              });
}

ssize_t inject(fid_ep* endpoint, const void* data, std::size_t bytes, fi_addr_t to) {
  require(bytes <= profile()->inject_bytes, "an injected message is too long");
  return post(endpoint, {{.kind = Kind::send, .bytes = bytes}, to, nullptr, true},
              [&](const Endpoint&, Operation& operation) {
                operation.copy.assign(static_cast<const char*>(data), static_cast<const char*>(data) + bytes);
              });
}

ssize_t receive(fid_ep* handle, iovec buffer, void* descriptor, void* context, bool multi) {
  auto& endpoint = object_of<Endpoint>(handle);
  const std::lock_guard lock(endpoint.domain.mutex);
  require(!multi || (endpoint.domain.info->caps & FI_MULTI_RECV) != 0, "FI_MULTI_RECV was not asked for");
  if (endpoint.receives.size() >= endpoint.domain.info->rx_attr->size) return -FI_EAGAIN;
  require(endpoint.receives.size() < profile()->receives, "the job's list entries have run out");
  Operation operation{
      .packet = {Kind::send}, .context = context, .min_left = multi ? endpoint.min_multi_receive : 0};
  operation.result = claim(endpoint, operation, buffer, descriptor, FI_RECV);
  take_context(endpoint.domain, context);
  endpoint.receives.push_back(std::move(operation));
  return 0;
}

ssize_t write(fid_ep* endpoint, const fi_msg_rma* message, std::uint64_t flags) {
  const fi_rma_iov& there = *message->rma_iov;
  require(message->iov_count == 1 && message->rma_iov_count == 1 && message->msg_iov->iov_len == there.len,
          "a write has too many vectors, or their lengths differ");
  const Packet packet{.kind = Kind::write,
                      .answered = wants_delivery(flags),
                      .key = there.key,
                      .address = there.addr,
                      .bytes = there.len};
  return post(endpoint, {packet, message->addr, message->context},
              [&](const Endpoint& from, Operation& operation) {
                add_source(from, operation, *message->msg_iov, *message->desc, FI_WRITE);
              });
}

ssize_t read(fid_ep* endpoint, void* data, std::size_t bytes, void* descriptor, fi_addr_t target,
             std::uint64_t address, std::uint64_t key, void* context) {
  const Packet packet{.kind = Kind::read, .answered = true, .key = key, .address = address, .bytes = bytes};
  return post(endpoint, {packet, target, context}, [&](const Endpoint& from, Operation& operation) {
    operation.result = claim(from, operation, {data, bytes}, descriptor, FI_READ);
  });
}

int atomic_valid(fid_ep* endpoint, fi_datatype type, fi_op op, std::size_t* count) {
  *count = profile()->atomic_count;
  const bool offered = (object_of<Endpoint>(endpoint).domain.info->caps & FI_ATOMIC) != 0;
  return offered && element_bytes(type, op) != 0 ? 0 : -FI_EOPNOTSUPP;
}

ssize_t atomic(fid_ep* endpoint, const fi_msg_atomic* message, const fi_ioc* comparands,
               void** compare_descriptor, const fi_ioc* results, void** result_descriptor,
               std::uint64_t flags) {
  const fi_rma_ioc& there = *message->rma_iov;
  std::size_t most = 0;
  require(atomic_valid(endpoint, message->datatype, message->op, &most) == 0 && there.count <= most &&
              message->iov_count == 1 && message->rma_iov_count == 1 &&
              message->msg_iov->count == there.count,
          "an atomic is not offered, or is too long");
  require((comparands != nullptr) == (message->op == FI_CSWAP) &&
              (results != nullptr || message->op != FI_ATOMIC_READ),
          "an atomic is posted by the wrong call");
  const std::size_t bytes = there.count * element_bytes(message->datatype, message->op);
  const Packet packet{Kind::atomic,
                      wants_delivery(flags) || results != nullptr,
                      message->datatype,
                      message->op,
                      0,
                      there.key,
                      there.addr,
                      bytes};
  return post(
      endpoint, {packet, message->addr, message->context}, [&](const Endpoint& from, Operation& operation) {
        std::size_t in_flight = 1;
        for (const Operation& one : from.waiting) in_flight += one.packet.kind == Kind::atomic ? 1 : 0;
        for (const auto& [id, one] : from.sent) in_flight += one.packet.kind == Kind::atomic ? 1 : 0;
        std::size_t& most_atomics = object_of<Endpoint>(endpoint).most_atomics;
        most_atomics = std::max(most_atomics, in_flight);
        add_source(from, operation, {message->msg_iov->addr, bytes}, *message->desc, FI_WRITE);
        if (comparands != nullptr)
          add_source(from, operation, {comparands->addr, bytes}, *compare_descriptor, FI_WRITE);
        if (results != nullptr)
          operation.result = claim(from, operation, {results->addr, bytes}, *result_descriptor, FI_READ);
      });
}

int bind(fid* handle, fid* other, std::uint64_t flags) {
  auto& endpoint = object_of<Endpoint>(handle);
  if (other->fclass != FI_CLASS_CQ) {
    endpoint.addresses = reinterpret_cast<fid_av*>(other);
    return fi_ep_bind(endpoint.real, other, flags);
  }
  endpoint.queue = &object_of<Queue>(other);
  return fi_ep_bind(endpoint.real, &endpoint.queue->real->fid, flags);
}

int control(fid* handle, int command, void* /*argument*/) {
  auto& endpoint = object_of<Endpoint>(handle);
  const std::lock_guard lock(endpoint.domain.mutex);
  require(command == FI_ENABLE && endpoint.queue != nullptr && endpoint.addresses != nullptr,
          "an endpoint is enabled before it is bound");
  if (const int error = fi_enable(endpoint.real); error != 0) return error;
  std::size_t length = endpoint.name.size();
  fi_getname(&endpoint.real->fid, endpoint.name.data(), &length);
  for (int i = 0; i < 4; ++i) {
    auto carrier =
        std::make_unique<Carrier>(Carrier{&endpoint, Buffer(sizeof(Packet) + kMessageBytes), true});
    post_carrier(*carrier);
    endpoint.domain.carriers.emplace(carrier.get(), std::move(carrier));
  }
  endpoint.enabled = true;
  endpoint.domain.endpoints.insert(&endpoint);
  return 0;
}

int close_endpoint(fid* handle) {
  auto* endpoint = &object_of<Endpoint>(handle);
  Domain& domain = endpoint->domain;
  std::unique_lock lock(domain.mutex);
  require(std::none_of(domain.regions.begin(), domain.regions.end(),
                       [&](Region* region) { return region->endpoint == endpoint; }),
          "an endpoint is closed before its regions");
  if (endpoint->most_atomics != 0)
    std::fprintf(stderr, "strict: atomics_in_flight=%zu\n", endpoint->most_atomics);
  // The real provider may not be in two calls when an endpoint closes.
  endpoint->queue->armed = false;
  while (endpoint->queue->sleeping && endpoint->queue->nic.joinable()) {
    fi_cq_signal(endpoint->queue->real);
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
  }
  fi_close(&endpoint->real->fid);
  abandon(*endpoint);
  // The carriers stay, so that no new one takes the address by which a late completion names them.
  for (const auto& [address, carrier] : domain.carriers) {
    if (carrier->endpoint == endpoint) *carrier = {nullptr, {}};
  }
  domain.endpoints.erase(endpoint);
  delete endpoint;
  return 0;
}

int set_option(fid* handle, int /*level*/, int name, const void* value, std::size_t /*bytes*/) {
  auto& endpoint = object_of<Endpoint>(handle);
  require(!endpoint.enabled, "an option is set on an endpoint that is enabled");
  if (name != FI_OPT_MIN_MULTI_RECV) return variable("FI_STRICT_CALLS_CUDA").empty() ? 0 : -FI_EOPNOTSUPP;
  endpoint.min_multi_receive = *static_cast<const std::size_t*>(value);
  return 0;
}

/// FI_OPT_EFA_EMULATED_READ, _WRITE and _ATOMICS.
int get_option(fid* /*handle*/, int /*level*/, int name, void* value, std::size_t* /*bytes*/) {
  const int which = name - FI_OPT_EFA_RNR_RETRY;
  if (profile()->name != "efa" || which < 1 || which > 3) return -FI_ENOPROTOOPT;
  *static_cast<bool*>(value) = which == 3 || !variable("FI_STRICT_EMULATES").empty();
  return 0;
}

struct Tables {
  Tables() {
    options.setopt = set_option;
    options.getopt = get_option;
    cm.getname = [](fid* handle, void* name, std::size_t* length) {
      return fi_getname(&object_of<Endpoint>(handle).real->fid, name, length);
    };
    msg.send = send;
    msg.inject = inject;
    msg.recv = [](fid_ep* endpoint, void* data, std::size_t bytes, void* descriptor, fi_addr_t,
                  void* context) {
      return receive(endpoint, {data, bytes}, descriptor, context, false);
    };
    msg.recvmsg = [](fid_ep* endpoint, const fi_msg* message, std::uint64_t flags) {
      return receive(endpoint, *message->msg_iov, *message->desc, message->context,
                     (flags & FI_MULTI_RECV) != 0);
    };
    rma.writemsg = write;
    rma.read = read;
    atomics.writevalid = atomics.readwritevalid = atomics.compwritevalid = atomic_valid;
    atomics.writemsg = [](fid_ep* endpoint, const fi_msg_atomic* message, std::uint64_t flags) {
      return atomic(endpoint, message, nullptr, nullptr, nullptr, nullptr, flags);
    };
    atomics.readwritemsg = [](fid_ep* endpoint, const fi_msg_atomic* message, fi_ioc* results,
                              void** descriptor, std::size_t, std::uint64_t flags) {
      return atomic(endpoint, message, nullptr, nullptr, results, descriptor, flags);
    };
    atomics.compwritemsg = [](fid_ep* endpoint, const fi_msg_atomic* message, const fi_ioc* comparands,
                              void** compare_descriptor, std::size_t, fi_ioc* results, void** descriptor,
                              std::size_t, std::uint64_t flags) {
      return atomic(endpoint, message, comparands, compare_descriptor, results, descriptor, flags);
    };
  }

  fi_ops ops{sizeof(fi_ops), close_endpoint, bind, control, nullptr, nullptr, nullptr};
  fi_ops_ep options{};
  fi_ops_cm cm{};
  fi_ops_msg msg{};
  fi_ops_rma rma{};
  fi_ops_atomic atomics{};
};

}  // namespace

int open_endpoint(fid_domain* handle, fi_info* /*info*/, fid_ep** result, void* /*context*/) {
  static Tables tables;
  auto& domain = object_of<Domain>(handle);
  if (domain.endpoints.size() >= profile()->endpoints) return -FI_EBUSY;
  fid_ep* real = nullptr;
  if (const int error = fi_endpoint(domain.real, domain.real_info, &real, nullptr); error != 0) return error;
  const fid_ep own{{FI_CLASS_EP, nullptr, &tables.ops},
                   &tables.options,
                   &tables.cm,
                   &tables.msg,
                   &tables.rma,
                   nullptr,
                   &tables.atomics,
                   nullptr};
  *result = &(new Endpoint{own, domain, real})->handle;
  return 0;
}

void abandon(Endpoint& endpoint) {
  for (const Operation& operation : std::exchange(endpoint.waiting, {})) release(endpoint.domain, operation);
  for (const Operation& operation : std::exchange(endpoint.receives, {})) release(endpoint.domain, operation);
  for (const auto& [id, operation] : std::exchange(endpoint.sent, {})) release(endpoint.domain, operation);
  endpoint.enabled = false;
}

void revoke(Endpoint& endpoint, const Region& region) {
  const auto drop = [&](const Operation& operation) {
    const bool uses = std::count(operation.regions.begin(), operation.regions.end(), &region) != 0;
    if (uses) release(endpoint.domain, operation);
    return uses;
  };
  std::erase_if(endpoint.waiting, drop);
  std::erase_if(endpoint.sent, [&](const auto& entry) { return drop(entry.second); });
}

void release(Domain& domain, const Operation& operation) {
  for (Region* region : operation.regions) --region->users;
  if (operation.injected || scratch_bytes(domain) == 0) return;
  const auto* scratch = static_cast<const char*>(operation.context);
  require(std::all_of(scratch, scratch + scratch_bytes(domain), [](char c) { return c == kScribble; }),
          "a context was changed while the provider had it");
  domain.contexts.erase(operation.context);
}

}  // namespace strict
