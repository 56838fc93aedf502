#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <span>

#include "base/clock.h"
#include "mr/shm/arena.h"
#include "mr/shm/local_peer.h"
#include "progress/shm/ring.h"

namespace transom::progress {

/// The part of a mailbox that all of its senders share.
struct MailboxHeader {
  mr::Place rings;
  std::atomic<std::uint32_t> claimed;
  alignas(kCacheLine) std::atomic<std::uint32_t> asleep;  ///< A futex for `sleep`.
  std::atomic<std::uint32_t> nap_ended;                   ///< A futex for `nap`.
  alignas(kCacheLine) std::atomic<Time> last_poll;        ///< By an application thread of the owner's.

  void wake() noexcept;
  void end_nap() noexcept;
};

/// Where the frames of local peers arrive: one ring for each that has sent any.
class Mailbox {
 public:
  static constexpr std::uint32_t kRings = 1024;
  /// After this long without a poll, senders rouse the owner's progress thread for frames that lie unread.
  /// That takes several microseconds from the owner's computation.
  static constexpr Duration kRouseAfter = std::chrono::microseconds(40);

  explicit Mailbox(mr::Arena& arena);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  /// The arena may live on, and a slower local peer may still write here.
  ~Mailbox() {
    header_block_.abandon();
    rings_block_.abandon();
  }

  [[nodiscard]] mr::Place place() const noexcept { return header_block_.place(); }

  [[nodiscard]] std::span<Ring> rings() const noexcept {
    return {reinterpret_cast<Ring*>(rings_block_.data()),
            std::min(header_.claimed.load(std::memory_order_acquire), kRings)};
  }

  /// Any thread may ask.
  [[nodiscard]] bool has_mail() const noexcept {
    for (Ring& ring : rings()) {
      if (ring.has_message()) return true;
    }
    return false;
  }

  /// The same for only one ring, whatever their number. Successive calls with one `cursor` visit all.
  [[nodiscard]] bool next_ring_has_mail(unsigned& cursor) const noexcept {
    const std::span<Ring> all = rings();
    if (++cursor >= all.size()) cursor = 0;
    return !all.empty() && all[cursor].has_message();
  }

  /// When an application thread polled last. Local peers can see it too.
  [[nodiscard]] Time last_poll() const noexcept { return header_.last_poll.load(std::memory_order_relaxed); }
  void note_poll(Time now) noexcept { header_.last_poll.store(now, std::memory_order_relaxed); }

  /// Returns when there is mail, on `wake`, or at the limit. One thread at a time.
  void sleep(Duration limit) noexcept;
  void wake() noexcept { header_.wake(); }
  /// Returns on Outbox::end_nap, which may take more than one call, or at about the limit. One thread at a
  /// time.
  void nap(Duration limit) noexcept;

 private:
  mr::Block header_block_;
  mr::Block rings_block_;
  MailboxHeader& header_;
  bool roused_ = false;  ///< A sender ended the last nap.
};

/// This process's ring in a local peer's mailbox. Not thread-safe.
class Outbox {
 public:
  Outbox(mr::LocalPeer& local_peer, mr::Place mailbox) noexcept
      : local_peer_(local_peer), mailbox_(mailbox) {}

  /// False if the ring is full, or cannot be mapped just now. Wakes the local peer's progress thread
  /// if it sleeps. Throws if the mailbox has no ring left.
  bool send(Bytes message);

  /// Whether Mailbox::last_poll is within `span` of now. False if a message could not be sent just now.
  bool has_polled_within(Duration span);

  [[nodiscard]] bool has_unread() const noexcept {
    return ring_.data() != nullptr && !ring().is_read(writer_);
  }
  /// See Mailbox::nap. Only if `has_unread`.
  void end_nap() noexcept { header().end_nap(); }

  bool watched = false;  ///< On the Rouser's list.

 private:
  [[nodiscard]] MailboxHeader& header() const noexcept {
    return *reinterpret_cast<MailboxHeader*>(view_.data);
  }
  [[nodiscard]] Ring& ring() const noexcept { return *reinterpret_cast<Ring*>(ring_.data()); }
  bool open();

  mr::LocalPeer& local_peer_;
  mr::Place mailbox_;
  mr::View view_;
  std::optional<std::uint32_t> index_;
  bool warned_ = false;
  mr::Mapping ring_;
  Ring::Writer writer_;
  Time last_poll_seen_;
};

}  // namespace transom::progress
