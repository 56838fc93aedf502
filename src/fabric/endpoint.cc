#include "fabric/endpoint.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_ext.h>
#include <rdma/fi_rma.h>

#include <array>

#include "fabric/api/contexts.h"
#include "fabric/api/library.h"
#include "fabric/cache/pinning.h"
#include "fabric/domain.h"
#include "fabric/providers/quirks.h"

namespace transom::fabric {
namespace {

fi_datatype native(AtomicType type) {
  constexpr std::array kTypes{FI_INT8,  FI_UINT8,  FI_INT16, FI_UINT16, FI_INT32,        FI_UINT32,
                              FI_INT64, FI_UINT64, FI_FLOAT, FI_DOUBLE, FI_FLOAT_COMPLEX};
  return kTypes.at(static_cast<std::size_t>(type));
}

fi_op native(AtomicOp op) {
  constexpr std::array kOps{FI_MIN,  FI_MAX,  FI_SUM,  FI_PROD,        FI_LOR,          FI_LAND, FI_BOR,
                            FI_BAND, FI_LXOR, FI_BXOR, FI_ATOMIC_READ, FI_ATOMIC_WRITE, FI_CSWAP};
  return kOps.at(static_cast<std::size_t>(op));
}

fi_addr_t native(Destination destination) { return static_cast<fi_addr_t>(destination); }

Posted posted_from(ssize_t result) {
  if (result == -FI_EAGAIN) return {.again = true};
  return {.error = static_cast<int>(-result)};
}

}  // namespace

template <class Value>
int Endpoint::set_option(int name, const Value& value) {
  return fi_setopt(&endpoint_->fid, FI_OPT_ENDPOINT, name, &value, sizeof value);
}

Endpoint::Endpoint(Domain& domain)
    : traits_(domain.traits()),
      contexts_(*domain.contexts_),
      completion_(FI_COMPLETION | (traits_.delivery_complete ? FI_DELIVERY_COMPLETE : FI_TRANSMIT_COMPLETE)) {
  const std::string_view remedy = quirks_of(*domain.offer_.info).endpoint_remedy;
  const auto check_open = [&](int result, std::string_view call) {
    // How much a provider pins for an endpoint is known only of RxM, which has been tried.
    const std::string shortfall = result == -FI_ENOMEM && traits_.pins ? pinning_shortfall(64 * kMiB) : "";
    check(result, call, shortfall.empty() ? remedy : shortfall);
  };
  fid_ep* endpoint = nullptr;
  check_open(fi_endpoint(domain.domain_.get(), domain.offer_.info.get(), &endpoint, nullptr), "fi_endpoint");
  check(fi_ep_bind(endpoint, &domain.addresses_->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(endpoint, &domain.queue_->handle()->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  // Owned only now: libfabric 1.17 crashes when it closes an endpoint that was never bound.
  endpoint_.reset(endpoint);
  if (traits_.device_memory) {
    // A provider's own CUDA calls could wait behind a kernel. One that cannot do without them refuses.
    constexpr int kCudaApiPermitted = FI_OPT_XPU_TRIGGER + 1;  // Named from libfabric 1.18 on.
    const int result = set_option(kCudaApiPermitted, false);
    calls_cuda_ = result != 0 && result != -FI_ENOPROTOOPT;
  }
  if (traits_.multi_receive) check(set_option(FI_OPT_MIN_MULTI_RECV, kMaxMessageBytes), "fi_setopt");
  check_open(fi_enable(endpoint), "fi_enable");

  std::size_t length = name_.bytes.size();
  check(fi_getname(&endpoint->fid, name_.bytes.data(), &length), "fi_getname");
  name_.length = static_cast<std::uint32_t>(length);
}

Endpoint::~Endpoint() = default;

Offload Endpoint::efa_offload() const {
  // FI_OPT_EFA_EMULATED_READ and _WRITE follow this option from 1.18 on. Before, efa does not say.
  const auto offloads = [this](int option) {
    bool emulated = true;
    std::size_t bytes = sizeof emulated;
    return fi_getopt(&endpoint_->fid, FI_OPT_ENDPOINT, FI_OPT_EFA_RNR_RETRY + option, &emulated, &bytes) ==
               0 &&
           !emulated;
  };
  return {.read = offloads(1), .write = offloads(2)};
}

void Endpoint::close() noexcept { endpoint_.reset(); }

template <class Call>
inline Posted Endpoint::post(Handle handle, const Call& call) {
  const Posted posted = posted_from(call(contexts_.next(handle)));
  if (posted.accepted()) contexts_.open(handle);
  return posted;
}

Posted Endpoint::inject(Destination to, Bytes message) {
  return posted_from(fi_inject(endpoint_.get(), message.data(), message.size(), native(to)));
}

Posted Endpoint::send(Destination to, LocalSpan message, Handle handle) {
  return post(handle, [&](void* context) {
    return fi_send(endpoint_.get(), message.data, message.bytes, message.descriptor, native(to), context);
  });
}

Posted Endpoint::receive(LocalSpan buffer, Handle handle) {
  return post(handle, [&](void* context) {
    if (!traits_.multi_receive)
      return fi_recv(endpoint_.get(), buffer.data, buffer.bytes, buffer.descriptor, FI_ADDR_UNSPEC, context);
    const iovec range{buffer.data, buffer.bytes};
    const fi_msg message{&range, &buffer.descriptor, 1, FI_ADDR_UNSPEC, context, 0};
    return fi_recvmsg(endpoint_.get(), &message, FI_MULTI_RECV | FI_COMPLETION);
  });
}

Posted Endpoint::write(Destination to, const LocalSpan& from, const RemoteSpan& remote, Handle handle) {
  return post(handle, [&](void* context) {
    const iovec here{from.data, remote.bytes()};
    const fi_rma_iov there{remote.address(), remote.bytes(), remote.key()};
    const fi_msg_rma message{&here, const_cast<void**>(&from.descriptor), 1, native(to), &there, 1, context,
                             0};
    return fi_writemsg(endpoint_.get(), &message, completion_);
  });
}

Posted Endpoint::read(Destination from, const LocalSpan& to, const RemoteSpan& remote, Handle handle) {
  return post(handle, [&](void* context) {
    return fi_read(endpoint_.get(), to.data, remote.bytes(), to.descriptor, native(from), remote.address(),
                   remote.key(), context);
  });
}

Posted Endpoint::atomic(Destination to, const Atomic& atomic, LocalSpan buffer, RemoteSpan remote,
                        Handle handle) {
  return post(handle, [&](void* context) {
    const fi_ioc operands{buffer.data, atomic.count};
    const fi_ioc comparands{buffer.data + remote.bytes(), atomic.count};
    fi_ioc results{buffer.data + 2 * remote.bytes(), atomic.count};
    const fi_rma_ioc there{remote.address(), atomic.count, remote.key()};
    void** descriptor = &buffer.descriptor;
    const fi_msg_atomic message{&operands,           descriptor,        1,       native(to), &there, 1,
                                native(atomic.type), native(atomic.op), context, 0};
    if (atomic.op == AtomicOp::swap_if_equal) {
      return fi_compare_atomicmsg(endpoint_.get(), &message, &comparands, descriptor, 1, &results, descriptor,
                                  1, completion_);
    }
    if (atomic.fetch)
      return fi_fetch_atomicmsg(endpoint_.get(), &message, &results, descriptor, 1, completion_);
    return fi_atomicmsg(endpoint_.get(), &message, completion_);
  });
}

std::size_t Endpoint::atomic_limit(const Atomic& atomic) const {
  if (!traits_.atomics) return 0;
  auto* valid = atomic.fetch ? fi_fetch_atomicvalid : fi_atomicvalid;
  if (atomic.op == AtomicOp::swap_if_equal) valid = fi_compare_atomicvalid;
  std::size_t count = 0;
  return valid(endpoint_.get(), native(atomic.type), native(atomic.op), &count) == 0 ? count : 0;
}

}  // namespace transom::fabric
