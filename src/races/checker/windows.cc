#include "races/checker/windows.h"

namespace transom::races {

std::shared_ptr<WindowState> Windows::add(Word handle, Word comm, Communicator& communicator,
                                          const WindowState::Part& own, bool shared) {
  struct Introduction {
    WindowState::Part part;
    WindowId id;
  };
  const Introduction mine{own, static_cast<WindowId>(rank_) << 32 | ++created_};
  const std::string name = concat('#', created_);
  std::vector<Introduction> all(communicator.members->peers.size());
  // Fences of two windows must not meet on one communicator.
  std::shared_ptr<PrivateComm> for_fences = concurrent_ ? nullptr : communicator.for_fences;
  {
    const Unlocked unlocked;
    call<"PMPI_Allgather">(&mine, int{sizeof mine}, abi.MPI_BYTE, all.data(), int{sizeof mine}, abi.MPI_BYTE,
                           comm);
    if (!for_fences) for_fences = std::make_shared<PrivateComm>(comm);
  }
  if (!concurrent_) communicator.for_fences = for_fences;
  auto window = std::make_shared<WindowState>(
      WindowState{all.front().id, handle, name, communicator.members, for_fences, {}});
  for (const Introduction& one : all) window->parts.push_back(one.part);
  by_id_[window->id] = by_handle_[handle] = window;
  attach(*window, {own.base, own.base + own.bytes});
  if (shared && all.size() > 1) {
    shared_[window->id] =
        board_.slot(window->members->peers.front(), window->key(WindowState::Use::shared_memory));
    ++tally_.unfollowed[Tally::shared_memory];
  }
  return window;
}

void Windows::withdraw(WindowState& window) {
  by_handle_.erase(window.handle);
  shared_.erase(window.id);
  for (const auto& [base, position] : std::exchange(window.regions, {})) memory_.withdraw(position);
}

void Windows::restore(const std::shared_ptr<WindowState>& window) {
  by_handle_[window->handle] = window;
  timeline_.lose_track_for_good();  // Its memory is no longer watched, so a flag in it would be missed.
}

void Windows::attach(WindowState& window, const Bounds& bytes) {
  if (bytes.begin < bytes.end) window.regions.emplace(bytes.begin, memory_.expose({bytes, window.id}));
}

void Windows::detach(WindowState& window, Address base) {
  const auto found = window.regions.find(base);
  if (found == window.regions.end()) return;
  memory_.withdraw(found->second);
  window.regions.erase(found);
}

std::shared_ptr<WindowState> Windows::find(Word handle) const {
  const auto found = by_handle_.find(handle);
  return found != by_handle_.end() ? found->second : nullptr;
}

void Windows::refresh_name(WindowState& window) const {
  std::array<char, kKiB + 1> name{};
  int length = 0;
  if (find(window.handle).get() == &window) call<"PMPI_Win_get_name">(window.handle, name.data(), &length);
  if (length != 0) window.name = name.data();
}

Fields Windows::describe(WindowId id, Address address) {
  Fields fields;
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return fields.add("address", Hex{static_cast<std::uint64_t>(address)});
  WindowState& window = *found->second;
  refresh_name(window);
  fields.add("window", window.name);
  const WindowState::Part& own =
      window.parts[std::ranges::find(window.members->peers, rank_) - window.members->peers.begin()];
  if (address >= own.base && address - own.base < own.bytes) return fields.add("offset", address - own.base);
  return fields.add("address", Hex{static_cast<std::uint64_t>(address)});
}

void Windows::enter_call() {
  for (const auto& [id, slot] : shared_) board_.acquire({slot});
}

std::optional<Event> Windows::leave_call() {
  if (shared_.empty()) return std::nullopt;
  const Event now = timeline_.end();
  for (const auto& [id, slot] : shared_) board_.release({slot});
  return now;
}

}  // namespace transom::races
