// Operations with memory on a GPU at either end. What the driver or the NIC cannot move by itself
// passes through pinned memory, a slice at a time, and takes the routes for system memory from there.

#include <algorithm>

#include "datatype/kernels.h"
#include "osc/gpu/nic_flush.h"
#include "osc/gpu/staging_buffer.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

using MaybeGpu = std::optional<MemoryLocation>;

GpuLimits limits_of(const Target& target) noexcept { return GpuLimits(target.runtime().settings()); }

/// Takes the next `bytes` from the cursor, as one item at address zero.
LayoutPtr cut(Cursor& cursor, std::uint64_t bytes, Basic basic) {
  LayoutBuilder builder;
  while (bytes != 0) {
    const Run run = cursor.take(bytes);
    builder.add_run(run, basic);
    bytes -= run.bytes();
  }
  return builder.finish(0);
}

LayoutPtr packed(const std::byte* data, std::uint64_t bytes, Basic basic) {
  Cursor cursor(Run{address_of(data), bytes, 0, 1}, 0);
  return cut(cursor, bytes, basic);
}

/// Does a put or an accumulate in slices whose buffers are pinned. While one is issued, the next one's
/// operand comes down from the GPU. A result is in its buffer on return.
class Pipeline {
 public:
  /// With `on_own_gpu`, the target is this rank, and its memory is on a GPU.
  Pipeline(Target& target, const Operation& operation, mr::Gpu& gpu, bool on_own_gpu)
      : target_(target),
        operation_(operation),
        on_own_gpu_(on_own_gpu),
        there_(operation.target),
        operands_(operation.operands()),
        results_(operation.results()) {
    // An accumulate on a GPU needs room for the old values and the new.
    limit_ = on_own_gpu ? StagingBuffer::kSliceBytes / 2 : StagingBuffer::kSliceBytes;
    if (accumulates(operation.opcode)) limit_ -= limit_ % kernels_for(operation.element()).element_bytes;
    if (!target.own() && !target.paths.mapped) {
      // Before the staging buffer is taken, or the lock's holder would have to make another.
      Lock lock = target.channel.lock();
      target.await_lock(lock);
      lock.unlock();
      if (target.part.dynamic && operation.bytes > limit_) probe_attached(target, operation);
    }
    staging_ = StagingBuffer::borrow(gpu, limits_of(target));
  }

  void run() {
    std::byte* operand = staging_->pinned();
    std::byte* next_operand = operand + StagingBuffer::kSliceBytes;
    std::byte* result = next_operand + StagingBuffer::kSliceBytes;
    fetch_operand(operand, operation_.bytes);
    for (std::uint64_t left = operation_.bytes; left != 0; std::swap(operand, next_operand)) {
      const std::uint64_t bytes = std::min(left, limit_);
      left -= bytes;
      staging_->wait();
      fetch_operand(next_operand, left);
      on_own_gpu_ ? accumulate_here(bytes, operand, result) : issue_slice(bytes, operand, result);
    }
    staging_->wait();
  }

 private:
  void fetch_operand(std::byte* to, std::uint64_t left) {
    if (left != 0) staging_->download(to, operands_, operand_bytes(operation_.op, std::min(left, limit_)));
  }

  void issue_slice(std::uint64_t bytes, const std::byte* operand, std::byte* result) {
    const Basic basic = operation_.target.layout->basic;
    const LayoutPtr at = cut(there_, bytes, basic);
    const LayoutPtr from = packed(operand, std::max(bytes, operand_bytes(operation_.op, bytes)), basic);
    const LayoutPtr to = packed(result, bytes, basic);
    const Operation slice{operation_.opcode, bytes,        {0, 1, at.get()}, {0, 1, from.get()},
                          {0, 1, to.get()},  operation_.op};
    const RequestScope scope;
    // Frames take a copy, so the pinned memory is free again at once.
    operation_.opcode == Opcode::put ? issue_frames(target_, slice) : issue(target_, slice);
    if (!reads(operation_.opcode)) return;
    if (target_.channel.dirty()) {
      Lock lock = target_.channel.lock();
      target_.complete(lock, Completion::local);
    }
    staging_->upload(results_, result, bytes);
  }

  void accumulate_here(std::uint64_t bytes, const std::byte* operand, std::byte* scratch) {
    const LayoutPtr at = cut(there_, bytes, {});
    target_.note(Route::mapped, operation_.opcode, bytes, [&] { return *Buffer{0, 1, at.get()}.bounds(); });
    {
      const auto held = hold_accumulate_lock(target_);
      if (reads(operation_.opcode) || operation_.op != Op::replace) {
        staging_->fetch(at->runs, target_.part.base, scratch);
        staging_->wait();
      }
      if (operation_.op != Op::no_op)
        staging_->update(at->runs, target_.part.base, bytes, operation_.element(), operation_.op, operand,
                         scratch);
      staging_->wait();
    }
    if (reads(operation_.opcode)) staging_->upload(results_, scratch, bytes);
  }

  Target& target_;
  const Operation& operation_;
  const bool on_own_gpu_;
  std::uint64_t limit_;
  Cursor there_;
  Cursor operands_;
  Cursor results_;
  StagingBuffer::Loan staging_;
};

/// A put or get on memory that has an address here. Complete on return.
void copy_by_driver(Target& target, const Operation& operation, mr::Gpu& gpu, Address base) {
  Buffer memory = operation.target;
  memory.address += base;
  Cursor there(memory);
  Cursor here(operation.local());
  const StagingBuffer::Loan staging = StagingBuffer::borrow(gpu, limits_of(target));
  operation.opcode == Opcode::put ? staging->copy(there, here, operation.bytes)
                                  : staging->copy(here, there, operation.bytes);
  staging->wait();
}

/// False if the local peer's memory cannot be mapped, as when the thread has no GPU to map that memory on.
bool copy_by_ipc(Target& target, const Operation& operation) {
  if (!target.paths.ipc) return false;
  mr::Gpu* gpu = operation.local_gpu != nullptr ? &operation.local_gpu->gpu() : nullptr;
  const std::optional<IpcMapping::View> view = target.paths.ipc->view(gpu, limits_of(target));
  if (!view) return false;
  Lock lock = target.channel.lock();
  target.await_direct_access(lock);
  if (target.paths.shared_state->freed.load()) fail(Errc::invalid_key, "the target has freed the window");
  operation.note(target, Route::ipc);
  const TimedWait timed = target.time_copy(Route::ipc);
  const Unlocked unlocked(lock);
  copy_by_driver(target, operation, *view->gpu, view->base);
  return true;
}

void move_data(Target& target, Operation operation, const MaybeGpu& local, const MaybeGpu& own) {
  if (target.own() || target.paths.mapped) {
    operation.note(target, Route::mapped);
    return copy_by_driver(target, operation, (own ? own : local)->gpu(),
                          target.paths.mapped.value_or(target.part.base));
  }
  if (local) operation.local_gpu = &*local;
  if (copy_by_ipc(target, operation)) return;
  if (!local) return issue(target, operation);
  if (choose_route(target.paths.traits, operation) == RouteKind::direct) {
    if (operation.opcode == Opcode::get) prepare_nic_flush(local->gpu(), limits_of(target));
    if (issue_direct(target, operation)) return;
  }
  if (operation.opcode == Opcode::put) return Pipeline(target, operation, local->gpu(), false).run();
  StagingBuffer::prepare_engine(local->gpu(), limits_of(target));
  if (!local->whole) {
    for (const mr::Allocation& one : allocations_of(operation.result))
      StagingBuffer::prepare_engine(*one.gpu, limits_of(target));
  }
  issue_frames(target, operation);
}

}  // namespace

bool issue_on_gpu(Target& target, const Operation& operation, bool system_buffers_only) {
  const auto locate = [&](const Buffer& buffer, bool used) {
    return used && !system_buffers_only ? locate_memory(buffer, buffer.address == 0) : std::nullopt;
  };
  const MaybeGpu origin = locate(operation.origin, operation.has_operand());
  const MaybeGpu result = locate(operation.result, reads(operation.opcode));
  MaybeGpu own;
  if (target.own() && (target.part.on_gpu || (target.part.dynamic && !system_buffers_only))) {
    Buffer memory = operation.target;
    memory.address += target.part.base;
    own = locate_memory(memory, target.part.dynamic);
    if (!own && target.part.on_gpu) fail(Errc::gpu, "the window's memory has been freed, or its GPU reset");
  }

  const MaybeGpu& any = own ? own : origin ? origin : result;
  if (accumulates(operation.opcode)) {
    // A local peer's accumulates go through the target's engine, as those from afar do.
    if (any) Pipeline(target, operation, any->gpu(), own.has_value()).run();
    return any.has_value();
  }
  if (!any && !target.part.on_gpu) return false;
  move_data(target, operation, origin ? origin : result, own);
  return true;
}

}  // namespace transom::osc
