#include "races/checker/operations.h"

namespace transom::races {
namespace {

/// For operations that are not complete.
constexpr std::size_t kMaxHeldBytes = 32 * kMiB;
/// Beyond so many slots of one rank, one that stands for all of them is used.
constexpr int kMaxSlots = 8;

std::size_t footprint(const Pending& pending) noexcept {
  std::size_t bytes = sizeof pending + (pending.read ? pending.read->footprint() : 0);
  for (const LocalMemory::Buffer& buffer : pending.buffers)
    bytes += IntervalIndex<Access>::at(buffer.position).footprint();
  return bytes;
}

template <class Window, class Visit>
void for_targets(Window& window, std::optional<int> target, const Visit& visit) {
  const auto end = target ? window.issued.upper_bound(*target) : window.issued.end();
  for (auto next = window.issued.lower_bound(target.value_or(0)); next != end; ++next)
    visit(next->first, next->second);
}

}  // namespace

Shape Operations::shape_of(const Operation::Data& data, Cause* cause) {
  const RunList* list = runs_of(data.datatype, data.count);
  if (list == nullptr) return {};
  if (list->truncated) ++tally_.dropped;
  if (cause != nullptr) cause->element = list->element, cause->element_bytes = list->element_bytes;
  return {std::span(list->runs).first(list->count), data.address};
}

void Operations::announce(int target, const Bounds& bytes) {
  if (std::exchange(announced_version_, timeline_.version()) != timeline_.version()) announced_.clear();
  const Board::Slot any{target, Board::any_signal};
  const Board::Slot wide{target, Board::wide_signal};
  Board::Slot slot = signal_slot(board_, target, bytes);
  if (announced_.contains(wide) || announced_.contains(slot)) return;
  if (slot == any ||
      std::distance(announced_.lower_bound(any), announced_.lower_bound({target + 1, 0})) == kMaxSlots)
    slot = wide;
  announced_.insert(slot);
  board_.publish(std::array{slot, any}, timeline_.peek());
}

/// A notification follows all that its origin has issued to that target.
void Operations::notify(WindowState& window, Started& started, int index) {
  Issued& issued = window.issued[started.target];
  finish_writes(started.target, issued);
  const Event end = timeline_.end();
  for (auto next = issued.pending.lower_bound(issued.notified); next != issued.pending.end(); ++next) {
    if (next->second.read) next->second.read->end = end;
  }
  issued.notified = last_operation_;
  started.access.end = end;
  board_.release({board_.slot(started.target, window.key(WindowState::Use::notification, index))});
}

Operations::Started Operations::start(WindowState& window, int target, const Operation& operation,
                                      StackId site) {
  sites_.publish(site);
  Started started{target, {}};
  Access& access = started.access;
  access.call = FixedText<32>::of(operation.call);
  access.window = window.id;
  access.operation = ++last_operation_;
  access.site = site;
  access.begin = timeline_.begin();
  access.unsure = timeline_.unsure();
  const auto add_buffer = [&](const Operation::Data& data, bool writes) {
    Access buffer{access, access.begin, {}, shape_of(data)};
    buffer.role = Role::buffer;
    buffer.writes = writes;
    if (!buffer.shape.empty()) started.buffers.push_back(std::move(buffer));
  };
  for (const Operation::Data& source : operation.sources) add_buffer(source, false);
  add_buffer(operation.result, true);

  const WindowState::Part& part = window.parts[operation.rank];
  Operation::Data remote = operation.target;
  remote.address = part.base + remote.address * part.unit;
  access.shape = shape_of(remote, &access);
  access.writes = operation.writes;
  access.atomic = operation.atomic;
  access.fetches = operation.result.count != 0;
  access.after_unseen = target == rank_ && memory_.after_unseen();

  // Within a fence's or a post's epoch, a put promises nothing until the epoch ends.
  const bool passive = window.lock_all || window.locks.contains(target);
  if (!access.shape.empty() && (passive || access.atomic)) {
    const Bounds& bytes = access.shape.bounds();
    if (access.signals()) announce(target, bytes);
    if (access.fetches && (access.atomic || bytes.bytes() <= kFlagBytes))
      started.signal = signal_slot(board_, target, bytes);
  }
  if (operation.notification) notify(window, started, *operation.notification);
  return started;
}

void Operations::commit(WindowState& window, Started started) {
  ++tally_.operations;
  Issued& issued = window.issued[started.target];
  if (held_bytes_ > kMaxHeldBytes) {
    ++tally_.dropped;
    issued.has_untracked |= started.signal.has_value();
    return;
  }
  Access& access = started.access;
  Pending& pending = issued.pending[access.operation];
  access.oldest_pending = issued.pending.begin()->first;
  pending.begin = access.begin;
  pending.signal = started.signal;
  for (Access& buffer : started.buffers) pending.buffers.push_back(memory_.hold(std::move(buffer)));
  if (access.shape.empty()) {
    // There is nothing at the target.
  } else if (access.end.tick != Event().tick) {
    courier_.send(started.target, std::move(access));
  } else if (access.fetches) {
    pending.read = std::move(access);
  } else {
    held_bytes_ += access.footprint();
    issued.writes.push_back(std::move(access));
  }
  held_bytes_ += footprint(pending);
  // Writes that are never flushed must not crowd out the newer ones.
  for (; held_bytes_ > kMaxHeldBytes / 2 && issued.writes.size() > issued.pending.size(); ++tally_.dropped) {
    held_bytes_ -= issued.writes.front().footprint();
    issued.writes.pop_front();
  }
}

void Operations::finish(int target, Issued& issued, std::uint64_t first, std::uint64_t last) {
  const auto begin = issued.pending.lower_bound(first);
  const auto end = issued.pending.upper_bound(last);
  std::set<Board::Slot> signals;
  for (auto next = begin; next != end && signals.size() <= kMaxSlots; ++next) {
    if (next->second.signal) signals.insert(*next->second.signal);
  }
  const Board::Slot any{target, Board::any_signal};
  if (issued.has_untracked || signals.size() > kMaxSlots || signals.contains(any)) {
    board_.acquire({any});
  } else if (!signals.empty()) {
    signals.insert({target, Board::wide_signal});
    board_.acquire(std::vector(signals.begin(), signals.end()));
  }
  if (begin == end) return;

  const Event now = timeline_.end();
  for (auto next = begin; next != end; ++next) {
    Pending& pending = next->second;
    held_bytes_ -= footprint(pending);
    for (const LocalMemory::Buffer& buffer : pending.buffers) memory_.let_go(buffer, now);
    if (!pending.read) continue;
    if (pending.read->end.tick == Event().tick) pending.read->end = now;
    courier_.send(target, std::move(*pending.read));
  }
  issued.pending.erase(begin, end);
}

void Operations::finish_writes(int target, Issued& issued) {
  if (issued.writes.empty()) return;
  const Event now = timeline_.end();
  for (; !issued.writes.empty(); issued.writes.pop_front()) {
    Access& write = issued.writes.front();
    held_bytes_ -= write.footprint();
    write.end = now;
    courier_.send(target, std::move(write));
  }
}

void Operations::complete_locally(WindowState& window, std::optional<int> target) {
  for_targets(window, target, [&](int rank, Issued& issued) {
    finish(rank, issued, 0, UINT64_MAX);
    issued.has_untracked = false;
  });
}

void Operations::complete(WindowState& window, std::optional<int> target) {
  complete_locally(window, target);
  for_targets(window, target, [&](int rank, Issued& issued) { finish_writes(rank, issued); });
  if (target) {
    window.issued.erase(*target);
  } else {
    window.issued.clear();
  }
}

void Operations::complete_request(WindowState& window, int target, std::uint64_t operation) {
  for_targets(window, target, [&](int rank, Issued& issued) { finish(rank, issued, operation, operation); });
}

Batch Operations::take_writes(WindowState& window, int target) {
  Batch batch;
  for_targets(window, target, [&](int /*rank*/, Issued& issued) {
    for (const Access& write : std::exchange(issued.writes, {})) {
      held_bytes_ -= write.footprint();
      if (write.unsure) {
        ++tally_.unchecked;
      } else {
        batch.add(write);
      }
    }
  });
  return batch;
}

bool Operations::awaits_signal(const WindowState& window, std::optional<int> target) {
  bool found = false;
  for_targets(window, target, [&](int /*rank*/, const Issued& issued) {
    found = found || issued.has_untracked || std::ranges::any_of(issued.pending, [](const auto& entry) {
              return entry.second.signal.has_value();
            });
  });
  return found;
}

}  // namespace transom::races
