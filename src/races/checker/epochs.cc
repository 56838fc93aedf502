// A lock has two slots at its target, for the releases of exclusive and of shared holders. So that
// MPI_Win_lock_all need not visit each rank, the window's first has two more: for the releases of that, and
// for those of all exclusive locks.

#include "races/checker/epochs.h"

namespace transom::races {
namespace {

using Lock = WindowState::Lock;
using Use = WindowState::Use;

// No message of the program's has these tags.
constexpr int kPostTag = -1;
constexpr int kCompleteTag = -2;
constexpr int kWritesTag = -3;

Board::Slot lock_slot(const Board& board, const WindowState& window, Use use,
                      std::optional<int> target = {}) {
  return board.slot(target.value_or(window.members->peers.front()), window.key(use));
}

}  // namespace

void Epochs::locked(WindowState& window, std::optional<int> target, Lock lock) {
  (target ? window.locks[*target] : window.lock_all.emplace()) = lock;
  if (lock == Lock::exclusive) {
    board_.acquire({lock_slot(board_, window, Use::exclusive, target),
                    lock_slot(board_, window, Use::shared, target),
                    lock_slot(board_, window, Use::lock_all)});
  } else if (lock == Lock::shared) {
    board_.acquire({lock_slot(board_, window, target ? Use::exclusive : Use::any_exclusive, target)});
  }
}

void Epochs::unlocking(WindowState& window, std::optional<int> target) {
  operations_.complete(window, target);
  const Lock lock = target ? window.locks.extract(*target).mapped()
                           : std::exchange(window.lock_all, {}).value_or(Lock::unchecked);
  if (lock == Lock::exclusive) {
    board_.release(
        {lock_slot(board_, window, Use::exclusive, target), lock_slot(board_, window, Use::any_exclusive)});
  } else if (lock == Lock::shared) {
    board_.release({lock_slot(board_, window, target ? Use::shared : Use::lock_all, target)});
  }
}

void Epochs::receive(const Mailbox::Topic& topic) {
  mailbox_.wait([&] { return mailbox_.letter(topic) != nullptr; }, topic.peer);
  timeline_.acquire({reinterpret_cast<const Tick*>(mailbox_.letter(topic)->data()), timeline_.width()});
  mailbox_.pop(topic);
}

void Epochs::posted(WindowState& window, std::vector<int> origins) {
  for (const int origin : origins)
    mailbox_.send({window.id, kPostTag, origin}, std::as_bytes(std::span(timeline_.release())));
  window.exposure_group = std::move(origins);
}

void Epochs::started(WindowState& window, std::vector<int> targets) {
  window.unseen_posts = {targets.begin(), targets.end()};
  window.access_group = std::move(targets);
}

void Epochs::await_post(WindowState& window, int target) {
  const Mailbox::Topic topic{window.id, kPostTag, target};
  mailbox_.wait([&] { return !window.unseen_posts.contains(target) || mailbox_.letter(topic) != nullptr; },
                target);
  if (window.unseen_posts.erase(target) != 0) receive(topic);
}

void Epochs::completed(WindowState& window) {
  operations_.complete_locally(window, std::nullopt);
  for (const int target : window.access_group) {
    mailbox_.send({window.id, kCompleteTag, target}, std::as_bytes(std::span(timeline_.release())));
    mailbox_.send_packet({window.id, kWritesTag, target}, operations_.take_writes(window, target).take());
  }
  for (const int target : std::exchange(window.access_group, {})) await_post(window, target);
  window.issued.clear();
}

void Epochs::waited(WindowState& window) {
  const std::vector<int> origins = std::exchange(window.exposure_group, {});
  for (const int origin : origins) receive({window.id, kCompleteTag, origin});
  const Event now = timeline_.end();
  for (const int origin : origins) {
    mailbox_.expect_packet({window.id, kWritesTag, origin}, [this, now](Bytes batch) {
      Batch::unpack(batch, timeline_.width(), [&](Access write) {
        write.end = now;
        memory_.history.add(std::move(write));
      });
    });
  }
}

}  // namespace transom::races
