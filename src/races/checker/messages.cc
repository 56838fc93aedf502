#include "races/checker/messages.h"

#include <utility>

namespace transom::races {
namespace {

/// A clock that is this late is not coming: its message was sent by a call that the checker has not seen.
constexpr auto kLetterPatience = std::chrono::seconds(5);

bool is_peer(const Communicator& comm, int rank) noexcept {
  return rank >= 0 && rank < std::ssize(comm.members->peers);
}

}  // namespace

void Messages::lose_track(Tally::Unfollowed why) {
  ++tally_.unfollowed[why];
  timeline_.lose_track();
}

void Messages::sending(const Communicator& comm, int destination, int tag) {
  if (comm.members->foreign || !is_peer(comm, destination) || tag < 0) return;
  mailbox_.send_paced({comm.context, tag, comm.members->peers[destination]},
                      std::as_bytes(std::span(timeline_.release())));
  if (std::exchange(sent_version_, timeline_.version()) != timeline_.version())
    board_.release({{rank_, Board::last_send}});
  if (concurrent_) senders_.insert(std::this_thread::get_id());
  if (has_failed_ || senders_.size() > 1)
    board_.release({{comm.members->peers[destination], Board::out_of_turn}});
}

void Messages::was_matched(const Communicator& comm, int destination) {
  if (comm.members->foreign) return lose_track(Tally::other_jobs);
  if (is_peer(comm, destination)) board_.acquire({{comm.members->peers[destination], Board::last_receive}});
}

void Messages::receiving() {
  if (std::exchange(published_version_, timeline_.version()) != timeline_.version())
    board_.release({{rank_, Board::last_receive}});
}

std::uint64_t Messages::posting(Communicator& comm, const Communicator::Envelope& wanted) {
  receiving();
  comm.receives.emplace_hint(comm.receives.end(), ++last_receive_, wanted);
  return last_receive_;
}

/// The receives of two threads may reach MPI in another order than they have reached the checker.
Messages::Earlier Messages::earlier_than(const Communicator& comm, std::uint64_t receive,
                                         const Communicator::Envelope& found) const {
  Earlier earlier;
  const auto end = concurrent_ ? comm.receives.end() : comm.receives.lower_bound(receive);
  for (auto next = comm.receives.begin(); next != end; ++next) {
    if (next->first == receive) continue;
    const auto& [source, tag] = next->second;
    if (!concurrent_ && source == found.source && tag == found.tag) ++earlier.surely;
    if ((source == found.source || source == abi.MPI_ANY_SOURCE) &&
        (tag == found.tag || tag == abi.MPI_ANY_TAG))
      ++earlier.perhaps;
  }
  return earlier;
}

/// The letters of earlier receives that are not finished are passed over. Each receive still removes the
/// first letter, since a later clock includes it.
void Messages::acquire_letter(Communicator& comm, std::uint64_t receive, const Communicator::Envelope& found,
                              bool peeks) {
  const Mailbox::Topic topic{comm.context, found.tag, comm.members->peers[found.source]};
  Earlier earlier = earlier_than(comm, receive, found);
  const auto may_go_on = [&] {
    return mailbox_.letter(topic, earlier.surely) != nullptr || mailbox_.may_hold_back(topic.peer);
  };
  // Also once the count is lost, since the letters would pile up at their sender.
  if (mailbox_.letter(topic, earlier.surely) == nullptr) mailbox_.poll();
  if (!comm.lost_count && !may_go_on()) {
    const Time until = Clock::now() + kLetterPatience;
    mailbox_.wait([&] { return may_go_on() || Clock::now() > until; }, topic.peer);
    if (!may_go_on()) comm.lost_count = true;
    if (concurrent_) earlier = earlier_than(comm, receive, found);
  }
  if (comm.lost_count) {
    lose_track(Tally::unmatched_messages);
  } else if (const Letter* letter = mailbox_.letter(topic, earlier.perhaps);
             letter != nullptr && !letter->empty()) {
    timeline_.acquire({reinterpret_cast<const Tick*>(letter->data()), timeline_.width()});
  } else {
    // That letter may be on its way, have been skipped, or not exist.
    board_.acquire({{topic.peer, Board::last_send}});
  }
  board_.acquire({{rank_, Board::out_of_turn}});
  if (!peeks && (!comm.lost_count || mailbox_.letter(topic) != nullptr)) mailbox_.pop(topic);
}

void Messages::received(Communicator& comm, std::uint64_t receive, const Communicator::Envelope& found,
                        bool peeks) {
  if (comm.members->foreign) {
    lose_track(Tally::other_jobs);
  } else if (is_peer(comm, found.source)) {
    acquire_letter(comm, receive, found, peeks);
  }
  comm.receives.erase(receive);  // Only now, since other threads count it while it waits for its letter.
}

void Messages::lost(Communicator& comm, std::uint64_t receive) {
  comm.receives.erase(receive);
  comm.lost_count = true;
  lose_track(Tally::unmatched_messages);
}

}  // namespace transom::races
