#include "progress/net/rma_endpoint.h"

#include "progress/peer/peer.h"

namespace transom::progress {

RmaEndpoint::RmaEndpoint(fabric::Domain& domain, mr::Registry& registry, std::uint32_t endpoint_number)
    : number(endpoint_number),
      own_endpoint_(shared() ? nullptr : std::make_unique<fabric::Endpoint>(domain)),
      endpoint_(shared() ? domain.endpoint() : *own_endpoint_),
      registry_(registry),
      slots_(registry, endpoint_, kSlotBytes, kSlabBytes / kSlotBytes) {}

void RmaEndpoint::close_regions() noexcept {
  slots_.close_regions();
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
  // RMA endpoints close in order, so ours are at the front.
  for (Peer* user : outbound_peers) {
    for (; !user->transfers.empty() && is_ours(user->transfers.front()); user->transfers.pop_front()) {
      user->pieces_in_flight -= user->transfers.front().pieces_in_flight;
    }
  }
  for (Peer* inbound : inbound_peers) --inbound->endpoints_lent;
}

void RmaEndpoint::admit(Transfer& transfer) {
  using enum Transfer::Kind;
  const fabric::Traits& traits = endpoint_.traits();
  const std::size_t bytes = transfer.remote.bytes() * (transfer.kind == atomic ? 3 : 1);
  const bool copied = transfer.kind == atomic || (transfer.kind == read && traits.pins && !transfer.device);
  transfer.rma = this;
  if (copied && bytes <= kSlotBytes) {
    transfer.slot = slots_.take();
    transfer.buffer = {transfer.slot.data, bytes, transfer.slot.descriptor};
  } else {
    if (transfer.kind == atomic) transfer.staging.resize(bytes);
    std::byte* data = transfer.kind == atomic ? transfer.staging.data() : transfer.local;
    transfer.registration = registry_.prepare(
        {data, bytes, transfer.device},
        transfer.kind == write ? fabric::Access::source : fabric::Access::destination, &endpoint_);
    transfer.buffer = {data, bytes, mr::descriptor_of(transfer.registration)};
    if (transfer.kind == write && !traits.delivery_complete && sink_.data == nullptr) sink_ = slots_.take();
  }
  if (transfer.kind == atomic) std::memcpy(transfer.buffer.data, transfer.local, 2 * transfer.remote.bytes());
}

void RmaEndpoint::deliver(const Transfer& transfer) noexcept {
  if (transfer.kind == Transfer::Kind::read && transfer.buffer.data != transfer.local) {
    copy_bytes(transfer.local, transfer.buffer.data, transfer.buffer.bytes);
  }
}

void RmaEndpoint::dismiss(const Transfer& transfer) {
  if (transfer.slot.data != nullptr) slots_.give_back(transfer.slot);
}

}  // namespace transom::progress
