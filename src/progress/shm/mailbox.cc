#include "progress/shm/mailbox.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <thread>

#include "base/error.h"

namespace transom::progress {
namespace {

void futex_wake(std::atomic<std::uint32_t>& word) noexcept {
  ::syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t while_equal_to, Duration limit) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  const timespec timeout{seconds.count(), std::chrono::nanoseconds(limit - seconds).count()};
  ::syscall(SYS_futex, &word, FUTEX_WAIT, while_equal_to, &timeout, nullptr, 0);
}

}  // namespace

void MailboxHeader::wake() noexcept {
  if (asleep.exchange(0) != 0) futex_wake(asleep);
}

void MailboxHeader::end_nap() noexcept {
  if (nap_ended.load(std::memory_order_relaxed) == 0 && nap_ended.exchange(1) == 0) futex_wake(nap_ended);
}

Mailbox::Mailbox(mr::Arena& arena)
    : header_block_(arena.allocate(sizeof(MailboxHeader))),
      rings_block_(arena.allocate_sparse(kRings * sizeof(Ring))),
      header_(*new (header_block_.data()) MailboxHeader{rings_block_.place(), {}, {}, {}, {}}) {}

void Mailbox::sleep(Duration limit) noexcept {
  header_.asleep.store(1);
  // Pairs with the fence in Outbox::send: this thread sees the message, or the sender sees this thread
  // asleep.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!has_mail()) futex_wait(header_.asleep, 1, limit);
  header_.asleep.store(0);
}

void Mailbox::nap(Duration limit) noexcept {
  // One long poll looks like none to senders, who would keep the thread awake beside it.
  if (roused_) std::this_thread::sleep_for(kRouseAfter);
  header_.nap_ended.store(0);
  futex_wait(header_.nap_ended, 0, limit);
  roused_ = header_.nap_ended.load() != 0;
}

/// A failure may pass, as when the process is out of address space for a moment. Giving up would
/// leave a local peer waiting for good for an answer.
bool Outbox::open() {
  const auto failure = capture_error([this] {
    if (view_.data == nullptr) view_ = local_peer_.map(mailbox_);
    if (!index_) index_ = header().claimed.fetch_add(1);
    if (*index_ < Mailbox::kRings)
      ring_ = local_peer_.map_pages({header().rings.offset + *index_ * sizeof(Ring), sizeof(Ring)});
  });
  if (failure && local_peer_.alive() && !std::exchange(warned_, true)) {
    log(LogLevel::warn, "setup", Fields().add("hint", concat(failure->what(), "; frames to it are waiting")));
  }
  if (!failure && ring_.data() == nullptr) {
    fail(Errc::no_memory, "more than ", Mailbox::kRings,
         " processes of this node send to one rank; set TRANSOM_SHARED_MEMORY=off");
  }
  return !failure;
}

bool Outbox::has_polled_within(Duration span) {
  if (ring_.data() == nullptr && capture_error([this] { open(); })) return false;
  if (ring_.data() == nullptr) return false;
  // Under another time namespace, the peer's clock may be ahead.
  const auto recent = [&, now = Clock::now()] { return std::chrono::abs(now - last_poll_seen_) < span; };
  // Each look costs both sides a cache miss.
  if (!recent()) last_poll_seen_ = header().last_poll.load(std::memory_order_relaxed);
  return recent();
}

bool Outbox::send(Bytes message) {
  if (ring_.data() == nullptr && !open()) return false;
  const bool sent = ring().push(writer_, message);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (header().asleep.load(std::memory_order_relaxed) != 0) header().wake();
  return sent;
}

}  // namespace transom::progress
