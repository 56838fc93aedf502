// Operations with memory on a GPU at either end. What the driver or the NIC cannot move by itself
// passes through pinned memory, a slice at a time, and takes the host's routes from there.

#include <algorithm>

#include "datatype/kernels.h"
#include "mr/gpu/detector.h"
#include "osc/gpu/staging_buffer.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

using MaybeGpu = std::optional<Residence>;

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
  /// With `on_own_gpu`, the target is this rank, and its memory not the host's.
  Pipeline(Target& target, const Operation& operation, mr::Gpu& gpu, bool on_own_gpu)
      : target_(target),
        operation_(operation),
        on_own_gpu_(on_own_gpu),
        there_(operation.target),
        operands_(operation.operands()),
        results_(operation.results()) {
    // An accumulate on a GPU needs room for the old values and the new.
    limit_ = on_own_gpu ? Stage::kSliceBytes / 2 : Stage::kSliceBytes;
    if (accumulates(operation.kind)) limit_ -= limit_ % kernels_for(operation.element()).element_bytes;
    if (!target.own() && !target.mapped) {
      // No stage is kept while a lock is awaited: its holder may need one to get on.
      Lock lock = target.runtime().engine().lock();
      target.await_lock(lock);
      lock.unlock();
      if (target.part.dynamic && operation.bytes > limit_) probe_attached(target, operation);
    }
    stage_ = Stage::borrow(gpu, target.runtime().settings());
  }

  void run() {
    std::byte* operand = stage_->pinned();
    std::byte* next_operand = operand + Stage::kSliceBytes;
    std::byte* result = next_operand + Stage::kSliceBytes;
    fetch_operand(operand, operation_.bytes);
    for (std::uint64_t left = operation_.bytes; left != 0; std::swap(operand, next_operand)) {
      const std::uint64_t bytes = std::min(left, limit_);
      left -= bytes;
      stage_->wait();
      fetch_operand(next_operand, left);
      on_own_gpu_ ? accumulate_here(bytes, operand, result) : issue_slice(bytes, operand, result);
    }
    stage_->wait();
  }

 private:
  void fetch_operand(std::byte* to, std::uint64_t left) {
    if (left != 0) stage_->download(to, operands_, operand_bytes(operation_.op, std::min(left, limit_)));
  }

  void issue_slice(std::uint64_t bytes, const std::byte* operand, std::byte* result) {
    const Basic basic = operation_.target.layout->basic;
    const LayoutPtr at = cut(there_, bytes, basic);
    const LayoutPtr from = packed(operand, std::max(bytes, operand_bytes(operation_.op, bytes)), basic);
    const LayoutPtr to = packed(result, bytes, basic);
    const Operation slice{operation_.kind,  bytes,        {0, 1, at.get()}, {0, 1, from.get()},
                          {0, 1, to.get()}, operation_.op};
    const RequestScope scope;
    // Frames take a copy, so the pinned memory is free again at once.
    operation_.kind == Kind::put ? issue_frames(target_, slice) : issue(target_, slice);
    if (!reads(operation_.kind)) return;
    if (target_.dirty()) {
      Lock lock = target_.runtime().engine().lock();
      target_.complete(lock, Completion::local);
    }
    stage_->upload(results_, result, bytes);
  }

  void accumulate_here(std::uint64_t bytes, const std::byte* operand, std::byte* scratch) {
    const LayoutPtr at = cut(there_, bytes, {});
    target_.note(Route::mapped, operation_.kind, bytes);
    {
      const auto held = hold_accumulate_lock(target_);
      stage_->accumulate(at->runs, target_.part.base, bytes, operation_.element(), operation_.op, operand,
                         reads(operation_.kind), scratch);
      stage_->wait();
    }
    if (reads(operation_.kind)) stage_->upload(results_, scratch, bytes);
  }

  Target& target_;
  const Operation& operation_;
  const bool on_own_gpu_;
  std::uint64_t limit_;
  Cursor there_;
  Cursor operands_;
  Cursor results_;
  Stage::Loan stage_;
};

/// A put or get on memory that has an address here. Complete on return.
void copy_by_driver(Target& target, const Operation& operation, mr::Gpu& gpu, Address base) {
  Buffer memory = operation.target;
  memory.address += base;
  Cursor there(memory);
  Cursor here(operation.local());
  const Stage::Loan stage = Stage::borrow(gpu, target.runtime().settings());
  operation.kind == Kind::put ? stage->copy(there, here, operation.bytes)
                              : stage->copy(here, there, operation.bytes);
  stage->wait();
}

/// False if the neighbour's memory cannot be mapped, as when the thread has no context to map it in.
bool copy_by_ipc(Target& target, const Operation& operation) {
  if (!target.import) return false;
  mr::GpuDriver* driver = mr::GpuWatch::driver();
  mr::Gpu* gpu = operation.local_gpu != nullptr ? &operation.local_gpu->gpu()
                 : driver != nullptr            ? driver->current()
                                                : nullptr;
  const std::optional<Import::View> view = target.import->view(gpu);
  if (!view) return false;
  Lock lock = target.runtime().engine().lock();
  target.await_bypass(lock);
  if (target.control->freed.load()) fail(Errc::invalid_key, "the target has freed the window");
  target.note(Route::ipc, operation.kind, operation.bytes);
  const TimedWait timed = target.time_copy(Route::ipc);
  const Unlocked unlocked(lock);
  copy_by_driver(target, operation, *view->gpu, view->base);
  return true;
}

void move_data(Target& target, Operation operation, const MaybeGpu& local, const MaybeGpu& own) {
  if (target.own() || target.mapped) {
    target.note(Route::mapped, operation.kind, operation.bytes);
    return copy_by_driver(target, operation, (own ? own : local)->gpu(),
                          target.mapped.value_or(target.part.base));
  }
  if (local) operation.local_gpu = &*local;
  if (copy_by_ipc(target, operation)) return;
  if (!local) return issue(target, operation);
  if (suits_direct(target, operation) && issue_direct(target, operation)) return;
  if (operation.kind == Kind::put) return Pipeline(target, operation, local->gpu(), false).run();
  Stage::prepare_engine(local->gpu(), target.runtime().settings());
  issue_frames(target, operation);
}

}  // namespace

bool issue_on_gpu(Target& target, const Operation& operation, bool buffers_on_host) {
  const auto locate = [&](const Buffer& buffer, bool used) {
    return used && !buffers_on_host ? residence_of(buffer, buffer.address == 0) : std::nullopt;
  };
  const MaybeGpu origin = locate(operation.origin, operation.has_operand());
  const MaybeGpu result = locate(operation.result, reads(operation.kind));
  MaybeGpu own;
  if (target.own() && (target.part.on_gpu || (target.part.dynamic && !buffers_on_host))) {
    Buffer memory = operation.target;
    memory.address += target.part.base;
    own = residence_of(memory, target.part.dynamic);
    if (!own && target.part.on_gpu) fail(Errc::gpu, "the window's memory has been freed, or its GPU reset");
  }

  const MaybeGpu& any = own ? own : origin ? origin : result;
  if (accumulates(operation.kind)) {
    // A neighbour's accumulates go through the target's engine, as those from afar do.
    if (any) Pipeline(target, operation, any->gpu(), own.has_value()).run();
    return any.has_value();
  }
  if (!any && !target.part.on_gpu) return false;
  move_data(target, operation, origin ? origin : result, own);
  return true;
}

}  // namespace transom::osc
