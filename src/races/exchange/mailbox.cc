#include "races/exchange/mailbox.h"

#include <sched.h>

#include <set>

namespace transom::races {
namespace {

constexpr std::size_t kMaxParcelBytes = 16 * kMiB;

bool has_finished(HandleSlot& request) {
  int done = 0;
  call<"PMPI_Test">(&request, &done, abi.MPI_STATUS_IGNORE);
  return done != 0;
}

}  // namespace

/// All but letters are synchronous, so that they cannot pile up at a receiver that is busy.
void Mailbox::start_send(int peer, Tag tag, Letter bytes) {
  Transfer& transfer = sending_.emplace_back(Transfer{peer, tag, std::move(bytes)});
  const void* data = transfer.bytes.data();
  const auto count = static_cast<int>(transfer.bytes.size());
  if (tag == letter_tag) {
    call<"PMPI_Isend">(data, count, abi.MPI_BYTE, peer, int{tag}, comm_.handle(), &transfer.request);
  } else {
    call<"PMPI_Issend">(data, count, abi.MPI_BYTE, peer, int{tag}, comm_.handle(), &transfer.request);
  }
}

void Mailbox::post(const Topic& topic, Tag tag, Bytes bytes) {
  Letter with_topic;
  with_topic.reserve(bytes.size() + sizeof topic);
  for (const Bytes part : {bytes, bytes_of(topic)})
    with_topic.insert(with_topic.end(), part.begin(), part.end());
  start_send(topic.peer, tag, std::move(with_topic));
  if (sending_.size() > reap_at_) reap();
}

void Mailbox::expect_packet(const Topic& topic, std::function<void(Bytes)> take) {
  takers_.emplace(topic, std::move(take));
  hand_over(topic);
}

void Mailbox::hand_over(const Topic& topic) {
  const auto taker = takers_.lower_bound(topic);
  if (taker == takers_.end() || taker->first != topic || letter(topic) == nullptr) return;
  takers_.extract(taker).mapped()(*letter(topic));
  pop(topic);
}

const Mailbox::Letter* Mailbox::letter(const Topic& topic, std::size_t index) const {
  const auto found = letters_.find(topic);
  return found != letters_.end() && index < found->second.size() ? &found->second[index] : nullptr;
}

void Mailbox::pop(const Topic& topic) {
  const auto found = letters_.find(topic);
  if (found == letters_.end()) return;
  found->second.pop_front();
  if (found->second.empty()) letters_.erase(found);
}

bool Mailbox::send_parcel(int peer, Letter parcel) {
  if (parcel_bytes_ > kMaxParcelBytes) return false;
  parcel_bytes_ += parcel.capacity();
  start_send(peer, parcel_tag, std::move(parcel));
  return true;
}

bool Mailbox::is_busy_with(const Members& members) const {
  return std::ranges::any_of(
             sending_, [&](const Transfer& one) { return one.tag != letter_tag && members.has(one.peer); }) ||
         std::ranges::any_of(receiving_, [&](const Transfer& one) { return members.has(one.peer); });
}

/// Tests only the oldest of a peer's that is not finished, since each test runs the host MPI's progress loop.
void Mailbox::reap() {
  std::set<int> behind;
  sending_.remove_if([&](Transfer& transfer) {
    if (behind.contains(transfer.peer)) return false;
    if (!has_finished(transfer.request)) return behind.insert(transfer.peer), false;
    if (transfer.tag == parcel_tag) parcel_bytes_ -= transfer.bytes.capacity();
    return true;
  });
  reap_at_ = 2 * sending_.size() + 16;
}

void Mailbox::deliver(Transfer& transfer) {
  if (transfer.tag == parcel_tag) return on_parcel_(transfer.bytes);
  const std::size_t length = transfer.bytes.size() - sizeof(Topic);
  auto topic = load<Topic>(transfer.bytes.data() + length);
  topic.peer = transfer.peer;
  transfer.bytes.resize(length);
  letters_[topic].push_back(std::move(transfer.bytes));
  if (transfer.tag == packet_tag) hand_over(topic);
}

void Mailbox::poll() {
  constexpr std::size_t kMaxReceiving = 64;
  while (receiving_.size() < kMaxReceiving) {
    int found = 0;
    int bytes = 0;
    StatusSlot status{};
    call<"PMPI_Iprobe">(abi.MPI_ANY_SOURCE, abi.MPI_ANY_TAG, comm_.handle(), &found, &status);
    if (found == 0) break;
    call<"PMPI_Get_count">(&status, abi.MPI_BYTE, &bytes);
    Transfer& transfer = receiving_.emplace_back(
        Transfer{abi.source_in(&status), static_cast<Tag>(abi.tag_in(&status)), Letter(bytes)});
    call<"PMPI_Irecv">(transfer.bytes.data(), bytes, abi.MPI_BYTE, transfer.peer, int{transfer.tag},
                       comm_.handle(), &transfer.request);
  }
  // A parcel may need its sender's next MPI call, so no letter waits behind one.
  std::set<std::pair<int, Tag>> behind;
  receiving_.remove_if([&](Transfer& transfer) {
    if (behind.contains({transfer.peer, transfer.tag})) return false;
    if (!has_finished(transfer.request)) return behind.emplace(transfer.peer, transfer.tag), false;
    return deliver(transfer), true;
  });
  if (!sending_.empty()) reap();
}

void Mailbox::wait(const std::function<bool()>& done) {
  constexpr int kSpins = 16;
  for (int turn = 0; !done(); turn = std::min(turn + 1, kSpins)) {
    poll();
    const Unlocked unlocked;
    if (turn == kSpins) ::sched_yield();
  }
}

void Mailbox::wait(HandleSlot& request) {
  wait([&] { return has_finished(request); });
}

}  // namespace transom::races
