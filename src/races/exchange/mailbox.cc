#include "races/exchange/mailbox.h"

#include <sched.h>

#include "stack/locate.h"

namespace transom::races {
namespace {

constexpr std::size_t kMaxParcelBytes = 16 * kMiB;

template <class Value>
Value take_last(Letter& letter) {
  const auto value = load<Value>(letter.data() + letter.size() - sizeof(Value));
  letter.resize(letter.size() - sizeof(Value));
  return value;
}

void report_stall(std::optional<int> peer, Duration waited) {
  if (with_row_from_environment("log").log < LogLevel::warn) return;
  const Place place = locate(current_stack());
  Fields fields;
  if (peer) fields.add("peer", *peer);
  fields.add("status", "in_checker").add("waited_s", in_seconds(waited));
  if (!place.call.empty()) fields.add("call", place.call);
  fields.add("hint", concat("the race checker waits for ", peer ? concat("rank ", *peer) : "the other ranks",
                            " to make the matching call"));
  if (!place.site.empty()) fields.add("site", place.site);
  log_always(LogLevel::warn, "stall", fields);
}

}  // namespace

void Mailbox::post(const Topic& topic, Mail kind, Bytes bytes, Bytes skipped, Bytes end) {
  Letter letter;
  letter.reserve(bytes.size() + sizeof topic + skipped.size() + end.size());
  for (const Bytes part : {bytes, bytes_of(topic), skipped, end}) append(letter, part);
  sending_.send(topic.peer, kind, std::move(letter));
}

void Mailbox::send_paced(const Topic& topic, Bytes bytes) {
  const std::size_t room = sending_.room(topic.peer, Mail::paced_letter);
  if (room == 0) {
    ++skipped_[topic.peer][topic];
    return;
  }
  Letter skipped;
  PacedEnd end{0, room == 1};
  if (const auto topics = skipped_.extract(topic.peer)) {
    for (const auto& [other, letters] : topics.mapped()) append(skipped, bytes_of(Skipped{other, letters}));
    end.skipped_topics = topics.mapped().size();
  }
  post(topic, Mail::paced_letter, bytes, skipped, bytes_of(end));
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

const Letter* Mailbox::letter(const Topic& topic, std::size_t index) const {
  const auto found = letters_.find(topic);
  return found != letters_.end() && index < found->second.size() ? &found->second[index] : nullptr;
}

void Mailbox::pop(const Topic& topic) {
  const auto found = letters_.find(topic);
  if (found == letters_.end()) {
    ++popped_early_[topic];
    return;
  }
  found->second.pop_front();
  if (found->second.empty()) letters_.erase(found);
}

bool Mailbox::send_parcel(int peer, Letter parcel) {
  if (sending_.parcel_bytes() > kMaxParcelBytes) return false;
  sending_.send(peer, Mail::parcel, std::move(parcel));
  return true;
}

bool Mailbox::is_receiving_from(const Members& members) const {
  return std::ranges::any_of(receiving_, [&](const Transfer& one) {
    return one.kind != Mail::paced_letter && members.has(one.peer);
  });
}

void Mailbox::keep(const Topic& topic, Letter letter) {
  const auto popped = popped_early_.find(topic);
  if (popped == popped_early_.end()) return letters_[topic].push_back(std::move(letter));
  if (--popped->second == 0) popped_early_.erase(popped);
}

void Mailbox::take_paced_end(int peer, Letter& bytes) {
  const auto end = take_last<PacedEnd>(bytes);
  holding_back_.erase(peer);
  if (end.is_last != 0) holding_back_.insert(peer);
  for (std::uint32_t i = 0; i < end.skipped_topics; ++i) {
    auto [topic, letters] = take_last<Skipped>(bytes);
    topic.peer = peer;
    while (letters-- != 0) keep(topic, {});
  }
}

void Mailbox::deliver(Transfer& transfer) {
  if (transfer.kind == Mail::parcel) return on_parcel_(transfer.bytes);
  if (transfer.kind == Mail::paced_letter) take_paced_end(transfer.peer, transfer.bytes);
  auto topic = take_last<Topic>(transfer.bytes);
  topic.peer = transfer.peer;
  keep(topic, std::move(transfer.bytes));
  if (transfer.kind == Mail::packet) hand_over(topic);
}

void Mailbox::poll() {
  constexpr std::size_t kMaxReceiving = 64;
  while (receiving_.size() < kMaxReceiving) {
    int found = 0;
    int bytes = 0;
    StatusSlot status{};
    HandleSlot message = 0;
    // On libfabric's sockets, MPI_Iprobe would find a message again after its receive has been posted.
    call<"PMPI_Improbe">(abi.MPI_ANY_SOURCE, abi.MPI_ANY_TAG, comm_.handle(), &found, &message, &status);
    if (found == 0) break;
    call<"PMPI_Get_count">(&status, abi.MPI_BYTE, &bytes);
    Transfer& transfer = receiving_.emplace_back(
        Transfer{abi.source_in(&status), static_cast<Mail>(abi.tag_in(&status)), Letter(bytes)});
    call<"PMPI_Imrecv">(transfer.bytes.data(), bytes, abi.MPI_BYTE, &message, &transfer.request);
  }
  // A parcel may need its sender's next MPI call, so no letter waits behind one.
  std::set<std::pair<int, Mail>> behind;
  receiving_.remove_if([&](Transfer& transfer) {
    if (behind.contains({transfer.peer, transfer.kind})) return false;
    if (!has_finished(transfer.request)) return behind.emplace(transfer.peer, transfer.kind), false;
    return deliver(transfer), true;
  });
  sending_.advance();
}

void Mailbox::wait(const std::function<bool()>& done, std::optional<int> peer) {
  constexpr int kSpins = 16;
  const Time start = Clock::now();
  Duration next_warning = warn_after_;
  for (int turn = 0; !done(); turn = std::min(turn + 1, kSpins)) {
    poll();
    const Unlocked unlocked;
    if (turn != kSpins) continue;
    ::sched_yield();
    if (const Duration waited = Clock::now() - start; waited >= next_warning) {
      report_stall(peer, waited);
      next_warning = 2 * waited;
    }
  }
}

void Mailbox::wait(HandleSlot& request) {
  wait([&] { return has_finished(request); });
}

}  // namespace transom::races
