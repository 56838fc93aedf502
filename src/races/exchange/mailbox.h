#pragma once

#include <functional>
#include <list>
#include <set>

#include "base/settings.h"
#include "races/exchange/send_queues.h"

namespace transom::races {

/// The checkers' messages to each other, through the host MPI. No call waits for the other side. Ranks are
/// those of MPI_COMM_WORLD. Needs the checker's lock.
class Mailbox {
 public:
  /// Letters of one topic stay in order.
  struct Topic {
    std::uint64_t context;  ///< Of a communicator or a window.
    int tag;
    int peer;

    // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm.
    friend auto operator<=>(const Topic&, const Topic&) = default;
  };

  /// Collective. `on_parcel` gets each parcel as it arrives.
  explicit Mailbox(std::function<void(Bytes)> on_parcel) : on_parcel_(std::move(on_parcel)) {}

  /// A letter is kept until its receiver asks for it. It goes at once, so the caller must bound their number.
  void send(const Topic& topic, Bytes bytes) { post(topic, Mail::letter, bytes); }
  /// Likewise for any number. While the receiver takes none they are only counted, and arrive empty.
  void send_paced(const Topic& topic, Bytes bytes);
  /// If so, that peer's next paced letter must not be waited for: it comes only with a later one.
  [[nodiscard]] bool may_hold_back(int peer) const { return holding_back_.contains(peer); }
  /// Null unless so many have arrived.
  [[nodiscard]] const Letter* letter(const Topic& topic, std::size_t index = 0) const;
  /// Forgets the first, now or when that arrives.
  void pop(const Topic& topic);

  /// A packet may be long, and so need its sender's next MPI call. Nobody waits for it, and it holds up no
  /// letter.
  void send_packet(const Topic& topic, Bytes bytes) { post(topic, Mail::packet, bytes); }
  /// `take` gets the topic's next packet, now or when that arrives.
  void expect_packet(const Topic& topic, std::function<void(Bytes)> take);

  /// False, with nothing sent, if too much is on its way to ranks that take nothing.
  bool send_parcel(int peer, Letter parcel);
  /// True while a parcel or a packet to one of them has not begun to arrive.
  [[nodiscard]] bool is_sending_to(const Members& members) const {
    return sending_.has_unmatched(Mail::parcel, members) || sending_.has_unmatched(Mail::packet, members);
  }
  /// True while anything but a paced letter from one of them has begun to arrive, and not ended.
  [[nodiscard]] bool is_receiving_from(const Members& members) const;
  /// Waits until they have matched all paced letters, which they do only while they poll.
  void finish_letters(const Members& members) {
    wait([&] { return !sending_.has_unmatched(Mail::paced_letter, members); });
  }

  void poll();
  /// Polls until `done`, and lets go of the lock in between. The program's call has not reached Transom
  /// meanwhile, so a stall is reported here, with the `peer` that is awaited.
  void wait(const std::function<bool()>& done, std::optional<int> peer = {});
  void wait(HandleSlot& request);

 private:
  struct Transfer {
    int peer;
    Mail kind;
    Letter bytes;
    HandleSlot request = 0;
  };
  /// A paced letter ends with one of these for each topic that has had letters skipped, and a PacedEnd.
  struct Skipped {
    Topic topic;
    std::size_t letters;
  };
  struct PacedEnd {
    std::uint32_t skipped_topics;
    std::uint32_t is_last;  ///< Not zero if the next may be skipped.
  };

  void post(const Topic& topic, Mail kind, Bytes bytes, Bytes skipped = {}, Bytes end = {});
  void hand_over(const Topic& topic);
  void keep(const Topic& topic, Letter letter);
  void deliver(Transfer& transfer);
  void take_paced_end(int peer, Letter& bytes);

  PrivateComm comm_{abi.MPI_COMM_WORLD};
  SendQueues sending_{comm_.handle()};
  std::function<void(Bytes)> on_parcel_;
  Duration warn_after_ = with_row_from_environment("warn_after").warn_after;
  std::list<Transfer> receiving_;
  std::set<int> holding_back_;
  std::map<int, std::map<Topic, std::size_t>> skipped_;  ///< By receiver, since its last paced letter.
  std::map<Topic, std::size_t> popped_early_;
  std::map<Topic, std::deque<Letter>> letters_;  ///< And packets.
  std::multimap<Topic, std::function<void(Bytes)>> takers_;
};

}  // namespace transom::races
