#include "osc/cursor.h"
#include "osc/kernels.h"
#include "osc/routes.h"

namespace transom::osc {
namespace {

using progress::Transfer;

/// MPI orders an origin's accumulates. Where the provider would not, the earlier ones finish first.
void keep_order(Lock& lock, Target& target, const Operation& operation) {
  const fabric::Traits& traits = target.runtime().streams().network()->endpoint().traits();
  if (!traits.atomics_ordered) {
    target.await_transfers(lock, target.last_atomic);
  } else if (operation.has_operand() && !traits.atomic_write_after_read) {
    target.await_transfers(lock, target.last_fetch);
  }
}

}  // namespace

void issue_atomics(Target& target, const Operation& operation, std::size_t limit) {
  Lock lock = target.runtime().engine().lock();
  target.await_bypass(lock);
  keep_order(lock, target, operation);

  const bool fetch = reads(operation.kind);
  const std::size_t element_bytes = kernels_for(operation.element()).element_bytes;
  Cursor there(operation.target);
  Cursor operands = operation.has_operand() ? Cursor(operation.origin) : Cursor();
  Cursor results = fetch ? Cursor(operation.result) : Cursor();
  for (std::uint64_t left = operation.bytes; left != 0;) {
    const std::uint64_t bytes = std::min({left, there.contiguous(), limit * element_bytes});
    Transfer transfer{
        Transfer::Kind::atomic, nullptr, target.key->span(there.take(bytes).offset, bytes),
        ProviderAtomics::describe(operation.element(), operation.op, fetch, bytes / element_bytes),
        std::vector<std::byte>(3 * bytes)};
    operands.pack(transfer.staging.data(), operand_bytes(operation.op, bytes));
    if (fetch) {
      transfer.sequel = [rest = Scatter{results, operation.result.layout->shared_from_this()},
                         bytes](const Transfer& done) mutable {
        rest.cursor.unpack(&done.staging[2 * bytes], bytes);
      };
      results.skip(bytes);
    }
    target.last_atomic = target.submit(lock, std::move(transfer));
    if (fetch) target.last_fetch = target.last_atomic;
    left -= bytes;
  }
}

}  // namespace transom::osc
