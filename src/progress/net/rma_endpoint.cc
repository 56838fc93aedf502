#include "progress/net/rma_endpoint.h"

#include "progress/peer/peer.h"

namespace transom::progress {

RmaEndpoint::RmaEndpoint(fabric::Domain& domain, mr::Registry& registry, std::uint32_t endpoint_number)
    : number(endpoint_number),
      own_endpoint_(shared() ? nullptr : std::make_unique<fabric::Endpoint>(domain)),
      endpoint_(shared() ? domain.endpoint() : *own_endpoint_),
      registry_(registry),
      short_slots_(registry, endpoint_, kShortSlotBytes, kShortSlots),
      long_slots_(registry, endpoint_, kSlotBytes, kLongSlots) {}

void RmaEndpoint::close_regions() noexcept {
  short_slots_.close_regions();
  long_slots_.close_regions();
  for (Peer* user : outbound_peers) {
    for (Transfer& transfer : user->transfers) {
      if (transfer.rma == this) transfer.registration.reset();
    }
  }
}

RmaEndpoint::~RmaEndpoint() {
  const auto is_ours = [this](const Transfer& transfer) { return transfer.rma == this; };
  if (endpoint_.traits().bound_regions) close_regions();
  if (own_endpoint_) own_endpoint_->close();
  // RMA endpoints close in order, so ours are at the front. A peer that still has any gets no more posts.
  for (Peer* user : outbound_peers) {
    for (; !user->transfers.empty() && is_ours(user->transfers.front()); user->transfers.pop_front()) {
      user->unposted = user->transfers.end();
      user->confirmation.last_write = nullptr;
      user->pieces_in_flight -= user->transfers.front().pieces_in_flight;
    }
  }
  for (Peer* inbound : inbound_peers) --inbound->endpoints_lent;
}

bool RmaEndpoint::suits_slot(const Transfer& transfer) const noexcept {
  return transfer.buffer_bytes() <= kSlotBytes &&
         (transfer.kind == Transfer::Kind::atomic || (endpoint_.traits().pins && !transfer.device));
}

void RmaEndpoint::add(Slabs slabs) {
  if (short_slots_.has_slab()) return;  // Another thread was faster.
  short_slots_.add(std::move(slabs.first));
  long_slots_.add(std::move(slabs.second));
  sink_ = short_slots_.take();
}

void RmaEndpoint::without_lock(Lock& lock, const std::function<void()>& step) {
  ++preparing_;
  lock.unlock();
  const auto failure = capture_error(step);
  lock.lock();
  --preparing_;
  if (failure) throw Error(*failure);
}

void RmaEndpoint::prepare(Lock& lock, Transfer& transfer) {
  using enum Transfer::Kind;
  const bool needs_sink = transfer.kind == write && !endpoint_.traits().delivery_complete;
  if (!short_slots_.has_slab() && (needs_sink || suits_slot(transfer))) {
    Slabs slabs;
    without_lock(lock, [&] { slabs = make_slabs(); });
    add(std::move(slabs));
  }
  const std::size_t bytes = transfer.buffer_bytes();
  transfer.rma = this;
  transfer.bounced = suits_slot(transfer) && !slots_for(bytes).exhausted();
  if (transfer.bounced) return;

  if (transfer.kind == atomic) transfer.staging.resize(bytes);
  std::byte* data = transfer.kind == atomic ? transfer.staging.data() : transfer.local;
  if (const fabric::Memory memory{data, bytes, transfer.device}; registry_.must_prepare(memory)) {
    const auto access = transfer.kind == write ? fabric::Access::source : fabric::Access::destination;
    without_lock(lock, [&] { transfer.registration = registry_.prepare(memory, access, &endpoint_); });
  }
  transfer.buffer = {data, bytes, mr::descriptor_of(transfer.registration)};
}

void RmaEndpoint::admit(Transfer& transfer) noexcept {
  using enum Transfer::Kind;
  const std::size_t bytes = transfer.remote.bytes();
  if (transfer.bounced) transfer.buffer = slots_for(transfer.buffer_bytes()).take();
  if (transfer.kind == atomic) std::memcpy(transfer.buffer.data, transfer.local, 2 * bytes);
  if (transfer.kind == write && transfer.bounced) copy_bytes(transfer.buffer.data, transfer.local, bytes);
}

void RmaEndpoint::deliver(const Transfer& transfer) noexcept {
  if (transfer.kind == Transfer::Kind::read && transfer.bounced)
    copy_bytes(transfer.local, transfer.buffer.data, transfer.remote.bytes());
}

void RmaEndpoint::dismiss(Transfer& transfer) {
  if (std::exchange(transfer.bounced, false)) slots_for(transfer.buffer.bytes).give_back(transfer.buffer);
}

}  // namespace transom::progress
