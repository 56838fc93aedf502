#pragma once

#include <deque>
#include <functional>
#include <list>

#include "base/clock.h"
#include "races/exchange/communicators.h"

namespace transom::races {

/// The checkers' messages to each other, through the host MPI. No call waits for the other side. Ranks are
/// those of MPI_COMM_WORLD. Needs the checker's lock.
class Mailbox {
 public:
  using Letter = std::vector<std::byte>;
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

  /// A letter is kept until its receiver asks for it.
  void send(const Topic& topic, Bytes bytes) { post(topic, letter_tag, bytes); }
  /// Null unless so many have arrived.
  [[nodiscard]] const Letter* letter(const Topic& topic, std::size_t index = 0) const;
  /// Forgets the first.
  void pop(const Topic& topic);

  /// A packet may be long, and so need its sender's next MPI call. Nobody waits for it, and it holds up no
  /// letter.
  void send_packet(const Topic& topic, Bytes bytes) { post(topic, packet_tag, bytes); }
  /// `take` gets the topic's next packet, now or when that arrives.
  void expect_packet(const Topic& topic, std::function<void(Bytes)> take);

  /// False, with nothing sent, if too much is on its way to ranks that take nothing.
  bool send_parcel(int peer, Letter parcel);
  /// True while a parcel or a packet to one of them has not begun to arrive, or a message from one has not
  /// ended to.
  [[nodiscard]] bool is_busy_with(const Members& members) const;

  void poll();
  /// Polls until `done`, and lets go of the lock in between.
  void wait(const std::function<bool()>& done);
  void wait(HandleSlot& request);

 private:
  enum Tag : int { letter_tag, parcel_tag, packet_tag };
  struct Transfer {
    int peer;
    Tag tag;
    Letter bytes;
    HandleSlot request = 0;
  };

  void start_send(int peer, Tag tag, Letter bytes);
  void post(const Topic& topic, Tag tag, Bytes bytes);
  void hand_over(const Topic& topic);
  void reap();
  void deliver(Transfer& transfer);

  PrivateComm comm_{abi.MPI_COMM_WORLD};
  std::function<void(Bytes)> on_parcel_;
  std::list<Transfer> sending_;
  std::list<Transfer> receiving_;
  std::size_t parcel_bytes_ = 0;
  std::size_t reap_at_ = 0;
  std::map<Topic, std::deque<Letter>> letters_;  ///< And packets.
  std::multimap<Topic, std::function<void(Bytes)>> takers_;
};

}  // namespace transom::races
