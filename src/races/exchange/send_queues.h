#pragma once

#include <deque>

#include "races/exchange/communicators.h"

namespace transom::races {

using Letter = std::vector<std::byte>;

/// The kinds of message between checkers, as MPI tags; Mailbox says what each is for.
enum class Mail : int { letter, paced_letter, packet, parcel };

/// The sending side of a Mailbox. A host MPI may stop reading from a peer that has sent too many unexpected
/// messages, as libfabric's tcp does at 64, and the program's would be stuck behind them. So only a few of
/// a kind are ever unmatched, and the rest wait here for a later MPI call. Needs the checker's lock.
class SendQueues {
 public:
  explicit SendQueues(Word comm) noexcept : comm_(comm) {}

  void send(int peer, Mail kind, Letter bytes);
  /// How many could be sent now without waiting.
  [[nodiscard]] std::size_t room(int peer, Mail kind);
  /// Forgets what has been sent, and sends what has waited for that.
  void advance();

  /// True while one of that kind, to any of them, has not begun to arrive.
  [[nodiscard]] bool has_unmatched(Mail kind, const Members& members) const;
  [[nodiscard]] std::size_t parcel_bytes() const noexcept { return parcel_bytes_; }

 private:
  struct Message {
    Letter bytes;
    HandleSlot request = 0;
  };
  /// The messages of one kind to one peer, oldest first.
  struct Queue {
    std::deque<Message> messages;
    std::size_t started = 0;
  };
  using Queues = std::map<std::pair<int, Mail>, Queue>;

  void advance(Queues::value_type& entry);

  Word comm_;
  Queues queues_;
  std::size_t parcel_bytes_ = 0;
};

}  // namespace transom::races
