#include "osc/locks/lock_provider.h"

namespace transom::osc::lock_provider {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstPause = 2us;
constexpr Duration kLongestPause = 500us;

void fetch_key(Lock& lock, Target& target) {
  mr::KeyDescriptor key;
  if (target.own()) {
    key = target.runtime().tables().exposure_of(target.part.window)->provider_lock->registration->key();
  } else {
    const Handle read = target.channel.expect(sizeof key, address_of(&key));
    store(target.channel.append_sync(Opcode::ask_lock_key), read);
    target.await_reply(lock, read, "the key of the target's lock");
  }
  const mr::KeyClaim claim{target.channel.peer->proc.world_rank, target.part.window, mr::KeyUse::lock,
                           sizeof(ProviderLock)};
  target.paths.lock_key =
      std::make_unique<mr::RemoteKey>(target.channel.streams().network()->registry().accept(key, claim));
}

/// Does not wait. Once the transfer is done, `*old` has the word's old value, if `old` is set.
void post(Lock& lock, Target& target, std::size_t offset, Op op, std::uint64_t operand,
          const std::shared_ptr<std::uint64_t>& old = {}) {
  std::array<std::uint64_t, 2> operands{operand};
  // Always fetching, since completion need not mean delivery otherwise.
  target.submit(lock,
                {progress::Transfer::Kind::atomic, reinterpret_cast<std::byte*>(operands.data()),
                 target.paths.lock_key->span(offset, sizeof operand),
                 ProviderAtomics::describe(Element::u64, op, true, 1), [old](const progress::Transfer& done) {
                   if (old) *old = load<std::uint64_t>(done.results());
                 }});
}

}  // namespace

void acquire(Target& target) {
  Lock lock = target.channel.lock();
  if (!target.paths.lock_key) fetch_key(lock, target);
  const LockMode mode = target.sync.lock_mode;
  const auto ahead = std::make_shared<std::uint64_t>();
  const auto released = std::make_shared<std::uint64_t>();
  // The read may overtake the add. An early count can only be too low to admit the ticket.
  post(lock, target, offsetof(ProviderLock, requested), Op::sum, TicketLock::weight(mode), ahead);
  const auto admitted = [&] {
    post(lock, target, offsetof(ProviderLock, released), Op::no_op, 0, released);
    target.await_transfers(lock);
    return TicketLock::admits(*released, {*ahead, mode});
  };
  if (!admitted()) {
    const TimedWait timed(target.context(), WaitReason::lock, target.rank);
    std::optional<StallMonitor> monitor;
    const Time start = Clock::now();
    Time reviewed = start;
    for (Duration pause = kFirstPause; !admitted(); pause = std::min(2 * pause, kLongestPause)) {
      const Time now = Clock::now();
      target.runtime().engine().wait(
          lock, [&] { return Clock::now() - now >= pause; }, [] {});
      if (now - reviewed < progress::review_gap(now - start)) continue;
      reviewed = now;
      target.health.review(lock, monitor, {WaitReason::lock, "the lock"});
    }
  }
  if (mode == LockMode::exclusive) {
    post(lock, target, offsetof(ProviderLock, last_writer), Op::replace,
         ProviderLock::signature({*ahead, mode}, target.context().rank));
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);  // Loads and stores may follow.
  target.sync.set_lock_state(LockState::taken);
}

void release(Target& target) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  Lock lock = target.channel.lock();
  if (target.failed()) return;  // Its lock is lost with it.
  post(lock, target, offsetof(ProviderLock, released), Op::sum, TicketLock::weight(target.sync.lock_mode));
}

}  // namespace transom::osc::lock_provider
