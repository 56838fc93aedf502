// Accumulates by fi_atomic. ProviderAtomics says which elements take this route.

#include <algorithm>
#include <array>

#include "datatype/cursor.h"
#include "datatype/kernels.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

using progress::Transfer;

/// Sends one accumulate to the provider, piece by piece.
class Issuer {
 public:
  Issuer(Target& target, const Operation& operation)
      : lock_(target.channel.lock()),
        target_(target),
        operation_(operation),
        atomics_(*target.context().provider_atomics),
        traits_(target.channel.streams().network()->traits()),
        element_bytes_(kernels_for(operation.element()).element_bytes),
        operands_(operation.operands()),
        results_(operation.results()) {}

  void run() {
    if (relays()) return relay();
    target_.await_direct_access(lock_, operation_.updates());
    const Bounds bounds = *operation_.target.bounds();
    keep_order(bounds);
    const bool native = atomics_.has(operation_.element(), operation_.op);
    const std::uint64_t limit = (native ? atomics_.limit(operation_.element()) : 1) * element_bytes_;
    Cursor there(operation_.target);
    for (std::uint64_t left = operation_.bytes; left != 0;) {
      const bool aligned = is_aligned(there.address());
      const std::uint64_t bytes = std::min({left, there.contiguous(), aligned ? limit : kMiB});
      const Address offset = there.take(bytes).offset;
      operand_.resize(2 * bytes);
      operands_.pack(operand_.data(), operand_bytes(operation_.op, bytes));
      if (!aligned) {
        leave_to_cpu(offset, bytes);
      } else if (native) {
        send(offset, bytes);
      } else {
        emulate(offset);
      }
      left -= bytes;
    }
    if (traits_.atomic_orders != fabric::kAllOrders)
      target_.channel.order.atomics().push_back(
          {bounds, last_transfer_, reads(operation_.opcode), operation_.has_operand()});
  }

 private:
  /// A NIC takes only aligned elements. All origins see the same address, and so agree on the CPU.
  [[nodiscard]] bool is_aligned(Address offset) const noexcept {
    return (target_.part.base + offset) % element_bytes_ == 0;
  }

  /// True if the accumulate would wait for a lock, and can travel with its request instead; see
  /// handlers/atomic_relay.h. No transfer of this epoch can be under way yet.
  [[nodiscard]] bool relays() const noexcept {
    return (target_.sync.lock_state() == LockState::lazy || target_.channel.awaits_lock()) &&
           operation_.bytes == element_bytes_ && atomics_.has(operation_.element(), operation_.op) &&
           is_aligned(operation_.target.start()) && operation_.contiguous();
  }

  void relay() {
    const fabric::Atomic atomic = ProviderAtomics::describe(operation_.element(), operation_.op, true, 1);
    RelayedAtomic relayed{Handle::none, operation_.target.start(), atomic.type, atomic.op, {}, {}};
    operands_.pack(relayed.operand.data(), operand_bytes(operation_.op, element_bytes_));
    const RecordHeader header{.opcode = Opcode::relay_atomic,
                              .bytes = static_cast<std::uint32_t>(element_bytes_)};
    Channel& channel = target_.channel;
    std::byte* body =
        target_.begin_request(lock_, header, reply_bytes({operation_.opcode, 0, {}, 0, header.bytes}));
    if (reads(operation_.opcode)) relayed.read = channel.expect(element_bytes_, operation_.result.start());
    store(body, relayed);
    channel.order.keep_behind_frame(channel.issued().frame);
    channel.end_operation();
  }

  /// The orders that decide whether this accumulate follows `earlier`.
  [[nodiscard]] unsigned orders_after(const PendingAtomic& earlier) const noexcept {
    using namespace fabric;
    const unsigned after = (earlier.fetches ? kReadAfterRead | kWriteAfterRead : 0) |
                           (earlier.writes ? kReadAfterWrite | kWriteAfterWrite : 0);
    const unsigned own = (reads(operation_.opcode) ? kReadAfterRead | kReadAfterWrite : 0) |
                         (operation_.has_operand() ? kWriteAfterRead | kWriteAfterWrite : 0);
    return after & own;
  }

  /// MPI orders an origin's accumulates on the same memory. Where the provider would not, the earlier
  /// ones finish first.
  void keep_order(Bounds bounds) {
    const unsigned missing =
        target_.context().accumulate_orders.load(std::memory_order_relaxed) & ~traits_.atomic_orders;
    std::uint64_t latest = 0;
    std::erase_if(target_.channel.order.atomics(), [&](const PendingAtomic& earlier) {
      const bool overlaps = earlier.bounds.begin < bounds.end && bounds.begin < earlier.bounds.end;
      if (overlaps && (orders_after(earlier) & missing) != 0) latest = earlier.last_transfer;
      return earlier.last_transfer <= target_.channel.peer->transfers_done;
    });
    target_.await_transfers(lock_, latest);
  }

  void submit(Address offset, std::uint64_t bytes, Element element, Op op, std::byte* operand,
              const std::function<void(const Transfer&)>& on_result) {
    // Where completion does not mean delivery, only a result shows that the memory has changed.
    const bool fetch = on_result || !traits_.delivery_complete;
    const fabric::RemoteSpan remote = target_.paths.key->span(offset, bytes);
    const fabric::Atomic atomic = ProviderAtomics::describe(element, op, fetch, bytes / element_bytes_);
    // Frames cannot stand in if no buffer can be registered, but earlier transfers will free theirs.
    constexpr int kTries = 16;
    for (int tries = 1;; ++tries) {
      const auto failure = capture_error([&] {
        last_transfer_ = target_.submit(lock_, {Transfer::Kind::atomic, operand, remote, atomic, on_result});
      });
      if (!failure) break;
      if (failure->is_loss() || tries == kTries) throw Error(*failure);
      target_.await_transfers(lock_);
    }
  }

  void send(Address offset, std::uint64_t bytes) {
    if (!reads(operation_.opcode))
      return submit(offset, bytes, operation_.element(), operation_.op, operand_.data(), {});
    submit(offset, bytes, operation_.element(), operation_.op, operand_.data(),
           [rest = Scatter{results_, operation_.result.layout->shared_from_this()},
            bytes](const Transfer& done) mutable { rest.cursor.unpack(done.results(), bytes); });
    results_.skip(bytes);
  }

  /// One element, by compare-and-swap.
  void emulate(Address offset) {
    const std::size_t bytes = element_bytes_;
    const progress::Watchdog& watchdog = target_.runtime().engine().watchdog();
    const Duration start = watchdog.awake();
    std::array<std::byte, 2 * sizeof(std::uint64_t)> swap{};
    std::array<std::byte, sizeof(std::uint64_t)> found{};
    do {
      if (watchdog.awake() - start > target_.runtime().settings().peer_timeout.value_or(Duration::max())) {
        throw Error(Errc::timeout, "other origins kept changing the element",
                    target_.channel.peer->fields().add(target_.health.fields()));
      }
      std::memcpy(&swap[bytes], found.data(), bytes);
      std::memcpy(swap.data(), found.data(), bytes);
      kernels_for(operation_.element())[operation_.op](swap.data(), operand_.data(), bytes);
      submit(offset, bytes, ProviderAtomics::stand_in_for(operation_.element()), Op::compare_and_swap,
             swap.data(), [&](const Transfer& done) { std::memcpy(found.data(), done.results(), bytes); });
      target_.await_transfers(lock_);
    } while (std::memcmp(found.data(), &swap[bytes], bytes) != 0);
    if (reads(operation_.opcode)) results_.unpack(found.data(), bytes);
  }

  void leave_to_cpu(Address offset, std::uint64_t bytes) {
    LayoutBuilder builder;
    builder.add_field(0, element_bytes_, operation_.target.layout->basic);
    const LayoutPtr element = builder.finish(static_cast<std::int64_t>(element_bytes_));
    std::vector<std::byte> result(bytes);
    const auto at = [&](Address address) { return Buffer{address, bytes / element_bytes_, element.get()}; };
    const Operation piece{
        operation_.opcode, bytes, at(offset), at(address_of(operand_.data())), at(address_of(result.data())),
        operation_.op};
    {
      const Unlocked unlocked(lock_);
      target_.paths.mapped ? issue_mapped(target_, piece) : issue_frames(target_, piece);
    }
    if (!reads(operation_.opcode)) return;
    target_.complete(lock_, Completion::local);
    results_.unpack(result.data(), bytes);
  }

  Lock lock_;
  Target& target_;
  const Operation& operation_;
  const ProviderAtomics& atomics_;
  const fabric::Traits& traits_;
  const std::size_t element_bytes_;
  std::uint64_t last_transfer_ = 0;
  Cursor operands_;
  Cursor results_;
  std::vector<std::byte> operand_;  ///< Of one piece, with room for comparands.
};

}  // namespace

void issue_atomics(Target& target, const Operation& operation) {
  if (target.paths.key_failure) throw Error(*target.paths.key_failure);
  operation.note(target, Route::direct);
  Issuer(target, operation).run();
}

}  // namespace transom::osc
