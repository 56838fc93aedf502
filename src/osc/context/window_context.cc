#include "osc/context/window_context.h"

namespace transom::osc {
namespace {

const ProviderAtomics* atomics_for(const Runtime& runtime, const CommContext& comm, Flavor flavor) {
  // A dynamic window has no lasting key, so its accumulates are always the CPU's.
  if (comm.network() == nullptr || flavor == Flavor::dynamic) return nullptr;
  if (runtime.settings().atomics != AtomicsChoice::provider && !comm.spans_nodes()) return nullptr;
  const ProviderAtomics* atomics = runtime.provider_atomics();
  const bool wanted = runtime.settings().atomics != AtomicsChoice::cpu;
  return wanted && atomics != nullptr && atomics->elements() != 0 ? atomics : nullptr;
}

}  // namespace

WindowContext::WindowContext(Runtime& of_process, const CommContext& of_comm, const WindowSpec& spec)
    : runtime(of_process),
      comm(of_comm),
      name(spec.name),
      rank(comm.rank()),
      flavor(spec.flavor),
      provider_atomics(atomics_for(runtime, comm, flavor)),
      provider_locks(runtime.settings().locks == LocksChoice::provider && comm.spans_nodes()),
      has_global_lock(provider_locks || comm.has_global_lock()) {}

}  // namespace transom::osc
