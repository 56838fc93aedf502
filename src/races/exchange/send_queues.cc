#include "races/exchange/send_queues.h"

namespace transom::races {
namespace {

constexpr std::size_t max_unmatched(Mail kind) noexcept {
  return kind == Mail::letter ? SIZE_MAX : kind == Mail::paced_letter ? 16 : 4;
}

}  // namespace

void SendQueues::send(int peer, Mail kind, Letter bytes) {
  if (kind == Mail::parcel) parcel_bytes_ += bytes.capacity();
  auto& entry = *queues_.try_emplace({peer, kind}).first;
  entry.second.messages.push_back({std::move(bytes)});
  advance(entry);
}

/// Tests no further than the oldest that is not finished, since each test runs the host MPI's progress loop.
void SendQueues::advance(Queues::value_type& entry) {
  const auto [peer, kind] = entry.first;
  auto& [messages, started] = entry.second;
  for (; started != 0 && has_finished(messages.front().request); --started) {
    if (kind == Mail::parcel) parcel_bytes_ -= messages.front().bytes.capacity();
    messages.pop_front();
  }
  while (started < std::min(messages.size(), max_unmatched(kind))) {
    auto& [bytes, request] = messages[started++];
    const auto count = static_cast<int>(bytes.size());
    const auto tag = static_cast<int>(kind);
    // The end of a synchronous send tells that the message has been matched.
    if (kind == Mail::letter) {
      call<"PMPI_Isend">(bytes.data(), count, abi.MPI_BYTE, peer, tag, comm_, &request);
    } else {
      call<"PMPI_Issend">(bytes.data(), count, abi.MPI_BYTE, peer, tag, comm_, &request);
    }
  }
}

void SendQueues::advance() {
  for (auto& entry : queues_) advance(entry);
  std::erase_if(queues_, [](const auto& entry) { return entry.second.messages.empty(); });
}

std::size_t SendQueues::room(int peer, Mail kind) {
  const auto found = queues_.find({peer, kind});
  if (found == queues_.end()) return max_unmatched(kind);
  advance(*found);
  return max_unmatched(kind) - found->second.started;
}

bool SendQueues::has_unmatched(Mail kind, const Members& members) const {
  return std::ranges::any_of(queues_, [&](const auto& entry) {
    return entry.first.second == kind && members.has(entry.first.first) && !entry.second.messages.empty();
  });
}

}  // namespace transom::races
