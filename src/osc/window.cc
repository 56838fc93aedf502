// A window's creation and end, and MPI_Win_shared_query.

#include "osc/window.h"

#include "osc/diagnostics/instrument.h"

namespace transom::osc {

Window::Window(Runtime& runtime, std::shared_ptr<const CommContext> comm, const Communicator& communicator,
               const WindowSpec& spec)
    : comm_(std::move(comm)),
      context_(runtime, *comm_, spec),
      system_buffers_only_(spec.system_buffers_only),
      memory_(context_, communicator, spec) {
  // All that can fail comes before the one exchange, which so serves as the agreement too.
  Part own;
  const bool gather = comm_->gathers_parts() || spec.flavor == Flavor::shared;
  const auto failure = capture_error([&] {
    targets_.reserve();
    own = memory_.expose(spec, /*on_request=*/!gather);
  });
  try {
    targets_.exchange_parts(communicator, own, failure, gather);
  } catch (...) {
    withdraw();
    throw;
  }
  if (memory_.exposure().registration) own.key.note(trace::KeyStep::published);
  record_window(context_);
}

Window::~Window() { withdraw(); }

/// One critical section, so that no poll sees half a window.
void Window::withdraw() noexcept {
  const Lock lock = context_.engine().lock();
  targets_.withdraw();
  memory_.withdraw();
}

void Window::close() {
  if (epochs_.closed()) return;
  epochs_.require_no_access();
  if (epochs_.exposed()) fail(Errc::sync, "the window is freed before the MPI_Win_wait for its MPI_Win_post");
  barrier_.prepare();
  note_name(context_);
  targets_.unmap_gpu_memory();

  Lock lock = context_.engine().lock();
  const auto lost = targets_.complete_all(lock, Completion::remote);
  if (lost && !lost->is_loss()) throw Error(*lost);
  barrier_.enter();
  memory_.exposure().closing = true;
  const auto broken = barrier_.run(lock, WaitReason::close);
  if (broken) {
    barrier_.await_survivors(lock);
    memory_.abandon();
  }
  memory_.await_copies(lock);
  // A failed peer's write may still be arriving until its RMA endpoint has closed.
  if (progress::Network* network = comm_->network()) {
    context_.engine().wait(
        lock, [&] { return !network->rma_endpoints().retiring(); }, [] {});
  }
  epochs_.close();
  notifier_.retire_counters();
  for (const Error* failure : {lost.get(), broken.get()}) {
    if (failure != nullptr && !failure->reported()) throw Error(*failure);
  }
}

SharedPart Window::shared_query(std::optional<int> rank) {
  if (context_.flavor == Flavor::dynamic)
    fail(Errc::flavor, "a dynamic window has no memory of its own to share");
  memory_.note_addresses_given();
  if (rank) {
    targets_.require_rank(*rank);
    return shared_part(*rank);
  }
  for (int owner = 0; owner < comm_->size(); ++owner) {
    if (context_.flavor != Flavor::shared && !comm_->slot_of(owner)) continue;
    if (const SharedPart part = shared_part(owner); part.size != 0) return part;
  }
  return shared_part(context_.rank);
}

SharedPart Window::shared_part(int rank) {
  const bool local = context_.engine().node().local_peer(comm_->proc(rank)) != nullptr;
  const Part* part = targets_.gathered_part(rank);
  if (part == nullptr) {
    if (!local && rank != context_.rank) return {};  // Its displacement unit is not worth a connection.
    Target& target = targets_.at(rank);
    targets_.require_resolved(target);
    part = &target.part;
  }
  if (part->size == 0) return {nullptr, 0, part->disp_unit};
  if (const SharedMemory* shared = memory_.shared()) return {shared->of(rank), part->size, part->disp_unit};
  if (rank == context_.rank) return {base(), part->size, part->disp_unit};
  const std::optional<Address> mapped = local ? targets_.at(rank).paths.mapped : std::nullopt;
  return {pointer_to(mapped.value_or(0)), mapped ? part->size : 0, part->disp_unit};
}

}  // namespace transom::osc
