#include "fabric/endpoint.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/error.h"
#include "fabric/contexts.h"
#include "fabric/library.h"

namespace transom::fabric {
namespace {

using namespace std::chrono_literals;

class ProviderRegion final : public Region {
 public:
  explicit ProviderRegion(fid_mr* region) noexcept : region_(region) {}
  ProviderRegion(const ProviderRegion&) = delete;
  ProviderRegion& operator=(const ProviderRegion&) = delete;
  ~ProviderRegion() override { fi_close(&region_->fid); }

  [[nodiscard]] std::uint64_t key() const noexcept override { return fi_mr_key(region_); }
  [[nodiscard]] void* descriptor() const noexcept override { return fi_mr_desc(region_); }

 private:
  fid_mr* region_;
};

std::uint64_t flags_of(Access access) {
  constexpr std::uint64_t kSource = FI_SEND | FI_WRITE;
  constexpr std::array kFlags{kSource, kSource | std::uint64_t{FI_RECV | FI_READ},
                              std::uint64_t{FI_REMOTE_READ | FI_REMOTE_WRITE}};
  return kFlags.at(static_cast<std::size_t>(access));
}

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

Posted verdict(ssize_t result) {
  if (result == -FI_EAGAIN) return {.again = true};
  return {.error = static_cast<int>(-result)};
}

}  // namespace

template <class Object>
void Endpoint::Close::operator()(Object* object) const noexcept {
  fi_close(&object->fid);
}

Endpoint::Endpoint(const Settings& settings)
    : info_(choose_provider(settings)),
      traits_(traits_of(*info_)),
      contexts_(std::make_unique<Contexts>((info_->mode & (FI_CONTEXT | FI_CONTEXT2)) != 0)) {
  fid_fabric* fabric = nullptr;
  check(library().fabric(info_->fabric_attr, &fabric, nullptr), "fi_fabric");
  fabric_.reset(fabric);

  fid_domain* domain = nullptr;
  check(fi_domain(fabric, info_.get(), &domain, nullptr), "fi_domain");
  domain_.reset(domain);

  fi_av_attr attributes{};
  attributes.type = FI_AV_TABLE;
  fid_av* addresses = nullptr;
  check(fi_av_open(domain, &attributes, &addresses, nullptr), "fi_av_open");
  addresses_.reset(addresses);
  open_queue();

  fid_ep* endpoint = nullptr;
  check(fi_endpoint(domain, info_.get(), &endpoint, nullptr), "fi_endpoint");
  check(fi_ep_bind(endpoint, &addresses_->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(endpoint, &queue_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  // Owned only now: libfabric 1.17 crashes when it closes an endpoint that was never bound.
  endpoint_.reset(endpoint);
  check(fi_enable(endpoint), "fi_enable");

  std::size_t length = name_.bytes.size();
  check(fi_getname(&endpoint->fid, name_.bytes.data(), &length), "fi_getname");
  name_.length = static_cast<std::uint32_t>(length);
}

Endpoint::~Endpoint() = default;

void Endpoint::close() noexcept { endpoint_.reset(); }

void Endpoint::open_queue() {
  fi_cq_attr attributes{};
  attributes.size = kQueueDepth;
  attributes.format = FI_CQ_FORMAT_MSG;
  attributes.wait_obj = FI_WAIT_FD;
  fid_cq* queue = nullptr;
  can_sleep_ = fi_cq_open(domain_.get(), &attributes, &queue, nullptr) == 0;
  if (!can_sleep_) {
    attributes.wait_obj = FI_WAIT_NONE;
    check(fi_cq_open(domain_.get(), &attributes, &queue, nullptr), "fi_cq_open");
  }
  queue_.reset(queue);
}

std::string Endpoint::describe(const Name& name) const {
  std::array<char, 256> buffer{};
  std::size_t length = buffer.size() - 1;
  fi_av_straddr(addresses_.get(), name.bytes.data(), buffer.data(), &length);
  const std::string text = buffer.data();
  const std::size_t scheme = text.find("://");
  return scheme == std::string::npos ? text : text.substr(scheme + 3);
}

std::string Endpoint::error_text(int error) { return library().strerror(error); }

Destination Endpoint::insert(const Name& name) {
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(addresses_.get(), name.bytes.data(), 1, &address, 0, nullptr);
  check(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "fi_av_insert");
  return Destination{address};
}

std::unique_ptr<Region> Endpoint::register_memory(void* base, std::size_t bytes, Access access,
                                                  std::uint64_t requested_key) {
  fid_mr* region = nullptr;
  check(fi_mr_reg(domain_.get(), base, bytes, flags_of(access), 0, requested_key, 0, &region, nullptr),
        "fi_mr_reg");
  auto owned = std::make_unique<ProviderRegion>(region);
  if (traits_.bound_regions) {
    check(fi_mr_bind(region, &endpoint_->fid, 0), "fi_mr_bind");
    check(fi_mr_enable(region), "fi_mr_enable");
  }
  return owned;
}

template <class Post>
Posted Endpoint::post(Handle handle, const Post& call) {
  void* context = contexts_->open(handle);
  const Posted posted = verdict(call(context));
  if (!posted.accepted()) contexts_->close(context);
  return posted;
}

Posted Endpoint::inject(Destination to, Bytes message) {
  return verdict(fi_inject(endpoint_.get(), message.data(), message.size(), native(to)));
}

Posted Endpoint::send(Destination to, LocalSpan message, Handle handle) {
  return post(handle, [&](void* context) {
    return fi_send(endpoint_.get(), message.data, message.bytes, message.descriptor, native(to), context);
  });
}

Posted Endpoint::receive(LocalSpan buffer, Handle handle) {
  return post(handle, [&](void* context) {
    return fi_recv(endpoint_.get(), buffer.data, buffer.bytes, buffer.descriptor, FI_ADDR_UNSPEC, context);
  });
}

Posted Endpoint::write(Destination to, LocalSpan from, RemoteSpan remote, Handle handle) {
  return post(handle, [&](void* context) {
    const iovec here{from.data, remote.bytes()};
    const fi_rma_iov there{remote.address(), remote.bytes(), remote.key()};
    const fi_msg_rma message{&here, &from.descriptor, 1, native(to), &there, 1, context, 0};
    return fi_writemsg(endpoint_.get(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  });
}

Posted Endpoint::read(Destination from, LocalSpan to, RemoteSpan remote, Handle handle) {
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
    constexpr std::uint64_t kFlags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
    if (atomic.op == AtomicOp::swap_if_equal) {
      return fi_compare_atomicmsg(endpoint_.get(), &message, &comparands, descriptor, 1, &results, descriptor,
                                  1, kFlags);
    }
    if (atomic.fetch) return fi_fetch_atomicmsg(endpoint_.get(), &message, &results, descriptor, 1, kFlags);
    return fi_atomicmsg(endpoint_.get(), &message, kFlags);
  });
}

std::size_t Endpoint::atomic_limit(const Atomic& atomic) const {
  if (!traits_.atomics) return 0;
  auto* valid = atomic.fetch ? fi_fetch_atomicvalid : fi_atomicvalid;
  if (atomic.op == AtomicOp::swap_if_equal) valid = fi_compare_atomicvalid;
  std::size_t count = 0;
  return valid(endpoint_.get(), native(atomic.type), native(atomic.op), &count) == 0 ? count : 0;
}

std::span<Event> Endpoint::collect(std::span<Event, kEventBatch> events, int timeout_ms) {
  std::array<fi_cq_msg_entry, kEventBatch> entries;
  // Not epoll on the wait descriptor: with `net`, fi_trywait never lets a thread sleep again.
  const ssize_t count = timeout_ms == 0
                            ? fi_cq_read(queue_.get(), entries.data(), entries.size())
                            : fi_cq_sread(queue_.get(), entries.data(), entries.size(), nullptr, timeout_ms);
  if (count == -FI_EAGAIN || count == -FI_ETIMEDOUT || count == -FI_EINTR || count == -FI_ECANCELED)
    return {};
  if (count == -FI_EAVAIL) {
    std::array<char, 256> details{};
    fi_cq_err_entry entry{};
    entry.err_data = details.data();
    entry.err_data_size = details.size();
    if (fi_cq_readerr(queue_.get(), &entry, 0) != 1) return {};  // Another thread took it.
    std::array<char, 256> buffer{};
    const char* text = entry.prov_errno == 0 ? nullptr
                                             : fi_cq_strerror(queue_.get(), entry.prov_errno, entry.err_data,
                                                              buffer.data(), buffer.size());
    events[0] = {contexts_->close(entry.op_context), 0, entry.err != 0 ? entry.err : FI_EOTHER,
                 entry.prov_errno, text != nullptr ? text : ""};
    return events.first(1);
  }
  if (count < 0) fail(Errc::transport, "cannot read completions: ", error_text(static_cast<int>(-count)));
  for (ssize_t i = 0; i < count; ++i) {
    events[i].handle = contexts_->close(entries[i].op_context);
    events[i].bytes = entries[i].len;
    events[i].error = 0;
  }
  return events.first(count);
}

std::span<Event> Endpoint::poll(std::span<Event, kEventBatch> events) { return collect(events, 0); }

std::span<Event> Endpoint::sleep(std::span<Event, kEventBatch> events, Duration limit) {
  if (can_sleep_ && limit >= 1ms) return collect(events, static_cast<int>(limit / 1ms));
  std::this_thread::sleep_for(std::min<Duration>(limit, 1ms));
  return poll(events);
}

void Endpoint::wake() noexcept {
  if (can_sleep_) fi_cq_signal(queue_.get());
}

}  // namespace transom::fabric
