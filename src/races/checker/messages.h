#pragma once

#include <set>
#include <thread>

#include "races/checker/tally.h"
#include "races/exchange/board.h"
#include "races/exchange/mailbox.h"

namespace transom::races {

/// The order that the program's messages give. The sender's clock goes ahead of each, as a letter with the
/// same communicator and tag. Ranks are those of the communicator. Needs the checker's lock.
class Messages {
 public:
  /// If `concurrent`, several threads may be in MPI at once.
  Messages(int rank, Timeline& timeline, Board& board, Mailbox& mailbox, Tally& tally, bool concurrent)
      : rank_(rank),
        timeline_(timeline),
        board_(board),
        mailbox_(mailbox),
        tally_(tally),
        concurrent_(concurrent) {}

  void sending(const Communicator& comm, int destination, int tag);
  /// Its clock has still gone, so each later message would be given an older one.
  void send_has_failed() noexcept { has_failed_ = true; }
  /// At the end of an MPI call, whose messages now have their place among the others.
  void leave_call() { senders_.erase(std::this_thread::get_id()); }
  /// A synchronous send has ended, so its receive has begun.
  void was_matched(const Communicator& comm, int destination);

  /// Before the receive of a message that a probe has matched.
  void receiving();
  /// Before any other receive, or a probe. Returns a number for one of the following calls.
  std::uint64_t posting(Communicator& comm, const Communicator::Envelope& wanted);
  /// A probe that only `peeks` leaves the message for a receive.
  void received(Communicator& comm, std::uint64_t receive, const Communicator::Envelope& found,
                bool peeks = false);
  static void took_nothing(Communicator& comm, std::uint64_t receive) { comm.receives.erase(receive); }
  /// The receive may take a message, but which is not known.
  void lost(Communicator& comm, std::uint64_t receive);

 private:
  /// How many unfinished receives have taken earlier messages with the same envelope.
  struct Earlier {
    std::size_t surely = 0;
    std::size_t perhaps = 0;
  };

  [[nodiscard]] Earlier earlier_than(const Communicator& comm, std::uint64_t receive,
                                     const Communicator::Envelope& found) const;
  void acquire_letter(Communicator& comm, std::uint64_t receive, const Communicator::Envelope& found,
                      bool peeks);
  void lose_track(Tally::Unfollowed why);

  int rank_;
  Timeline& timeline_;
  Board& board_;
  Mailbox& mailbox_;
  Tally& tally_;
  bool concurrent_;
  bool has_failed_ = false;
  std::set<std::thread::id> senders_;  ///< Whose letters have gone, but perhaps not their messages.
  std::uint64_t last_receive_ = 0;
  std::uint64_t published_version_ = 0;  ///< Of the clock in Board::last_receive.
  std::uint64_t sent_version_ = 0;       ///< In Board::last_send.
};

}  // namespace transom::races
