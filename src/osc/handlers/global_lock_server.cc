#include "osc/handlers/global_lock_server.h"

namespace transom::osc {
namespace {

constexpr Duration kFirstPatience = std::chrono::milliseconds(30);
constexpr int kMaxIdleTicks = 8;

}  // namespace

GlobalLockState& GlobalLockServer::state_of(Exposure& exposure) {
  if (!exposure.global_lock) exposure.global_lock = std::make_unique<GlobalLockState>();
  return *exposure.global_lock;
}

void GlobalLockServer::send(Opcode opcode, GlobalLockState::Request request) {
  if (request.peer == nullptr) return void(on_message(nullptr, opcode, request.message));
  store(append_reply(streams_, *request.peer, {opcode}), request.message);
}

void GlobalLockServer::join(GlobalLockState& state, GlobalLockState::Request request) {
  TRANSOM_ASSERT(engine_locked());
  ++state.users;
  state.idle_ticks = 0;
  if (state.phase != GlobalLockState::Phase::none && state.own.message.mode == request.message.mode) return;
  request.message.serial = state.own.message.serial + 1;
  state.own = request;
  state.phase = GlobalLockState::Phase::requested;
  if (request.message.mode == LockMode::exclusive) kept_.insert(request.message.member_window);
  send(Opcode::global_lock, request);
}

void GlobalLockServer::leave(GlobalLockState& state) {
  TRANSOM_ASSERT(engine_locked() && state.users > 0);
  --state.users;
  give_up_if_unused(state);
}

void GlobalLockServer::release_idle_locks() {
  std::erase_if(kept_, [this](Handle window) {
    using enum GlobalLockState::Phase;
    Exposure* exposure = tables_.exposure_of(window);
    if (exposure == nullptr) return true;
    GlobalLockState& state = state_of(*exposure);
    if (state.phase == held && state.users == 0 && ++state.idle_ticks > kMaxIdleTicks) {
      state.phase = recalled;
      give_up_if_unused(state);
    }
    return state.phase == none;
  });
}

void GlobalLockServer::give_up_if_unused(GlobalLockState& state) {
  using enum GlobalLockState::Phase;
  if (state.users != 0 || (state.phase == held && state.own.message.mode == LockMode::exclusive)) return;
  state.phase = none;
  send(Opcode::global_unlock, state.own);
}

bool GlobalLockServer::on_message(progress::Peer* from, Opcode opcode, const GlobalLockMessage& message) {
  using enum GlobalLockState::Phase;
  const bool to_member = opcode == Opcode::global_granted || opcode == Opcode::global_recall;
  Exposure* exposure = tables_.exposure_of(to_member ? message.member_window : message.window);
  if (exposure == nullptr) return true;
  if (static_cast<std::size_t>(message.rank) >= exposure->procs.size() || message.mode > LockMode::exclusive)
    return false;
  GlobalLockState& state = state_of(*exposure);
  if (opcode == Opcode::global_unlock) {
    release(state, message.rank);
  } else if (opcode == Opcode::global_lock) {
    if (state.holders.erase(message.rank) != 0 || state.queue.empty()) state.last_change = Clock::now();
    state.queue.push_back({from, message});
    advance(state);
  } else if (opcode == Opcode::global_remind) {
    const bool stuck = !state.holders.empty() && state.holders.begin()->second.message.mode == message.mode &&
                       !state.holders.contains(message.rank) &&
                       Clock::now() - state.last_change > state.patience;
    if (stuck) advance(state, /*pass_other_mode=*/true);
  } else if (state.phase != none && message.serial == state.own.message.serial) {
    // Any other is about a request that this rank has given up.
    state.phase = opcode == Opcode::global_granted ? held : recalled;
    give_up_if_unused(state);
  }
  return true;
}

void GlobalLockServer::release(GlobalLockState& state, int rank) {
  if (state.holders.erase(rank) != 0) {
    state.last_change = Clock::now();
  } else {
    std::erase_if(state.queue, [rank](const auto& request) { return request.message.rank == rank; });
  }
  advance(state);
}

void GlobalLockServer::advance(GlobalLockState& state, bool pass_other_mode) {
  const bool new_turn = state.holders.empty();
  if (new_turn) state.unrecalled.clear();
  if (new_turn || pass_other_mode) {
    state.patience = new_turn ? kFirstPatience : 2 * state.patience;
    state.last_change = Clock::now();
  }
  for (auto next = state.queue.begin(); next != state.queue.end();) {
    const GlobalLockState::Request request = *next;
    if (!state.holders.empty() && state.holders.begin()->second.message.mode != request.message.mode) {
      if (!new_turn && !pass_other_mode) break;
      ++next;
      continue;
    }
    next = state.queue.erase(next);
    if (request.peer != nullptr && request.peer->failure) continue;  // It would never hear of the grant.
    state.holders[request.message.rank] = request;
    if (request.message.mode == LockMode::exclusive) state.unrecalled.push_back(request);
    send(Opcode::global_granted, request);
  }
  if (state.queue.empty()) return;
  // Last, since this rank's own answer comes back here at once.
  for (const GlobalLockState::Request& writer : std::exchange(state.unrecalled, {}))
    send(Opcode::global_recall, writer);
}

}  // namespace transom::osc
