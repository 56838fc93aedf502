#pragma once

#include <cstdint>
#include <deque>

#include "base/bytes.h"

namespace transom::progress {

/// Bounds the load that this process puts on one peer: the bytes of its requests and of the replies
/// that they will cause. Acks return them.
///
/// A request is paid for before it enters a frame, and replies and acks are free. So a frame never
/// waits for credit, and two peers that flood each other cannot deadlock.
class Credits {
 public:
  static constexpr std::size_t kWindow = 512 * kKiB;
  /// Added to each frame that has requests, since even a tiny one ties up a buffer.
  static constexpr std::size_t kFrameCost = 4 * kKiB;

  /// One request of any size may follow.
  [[nodiscard]] bool available() const noexcept { return spent_ < kWindow; }
  [[nodiscard]] std::size_t spent() const noexcept { return spent_; }
  /// What the open frame has cost so far.
  [[nodiscard]] std::size_t unsealed() const noexcept { return unsealed_; }

  void spend(std::size_t bytes) noexcept {
    spent_ += bytes;
    unsealed_ += bytes;
  }

  /// Books the spending on frame `number`. True if that frame must ask for an ack, which it does
  /// early enough to keep the window from closing.
  bool seal(std::uint64_t number, bool asks_anyway) {
    if (unsealed_ != 0) {
      spend(kFrameCost);
      debts_.push_back({number, unsealed_});
      unasked_ += unsealed_;
      unsealed_ = 0;
    }
    const bool ask = asks_anyway || unasked_ >= kWindow / 4;
    if (ask) unasked_ = 0;
    return ask;
  }

  void acknowledge(std::uint64_t number) noexcept {
    for (; !debts_.empty() && debts_.front().frame <= number; debts_.pop_front())
      spent_ -= debts_.front().bytes;
    if (debts_.empty()) unasked_ = 0;
  }

 private:
  struct Debt {
    std::uint64_t frame;
    std::size_t bytes;
  };

  std::size_t spent_ = 0;
  std::size_t unsealed_ = 0;
  std::size_t unasked_ = 0;
  std::deque<Debt> debts_;
};

}  // namespace transom::progress
