// The functions of the osc module. Open MPI calls the error handler with what they return.

#include "host/calls.h"

#include "host/ompi/adapter.h"

namespace transom::host {
namespace {

/// Local to this file, so that the compiler inlines each call's body, which has one caller.
struct Local : Component {};

int shared_query(MPI_Win win, int rank, size_t* size, int* disp_unit, void* base) {
  return Component::serve("MPI_Win_shared_query", win, [&](Window& window) {
    const osc::SharedPart part = window.shared_query(rank);
    *size = part.size;
    output(disp_unit) = static_cast<int>(part.disp_unit);
    output(static_cast<void**>(base)) = part.base;
  });
}

}  // namespace

extern "C" void transom_fill_module(ompi_osc_base_module_t* module) {
  using Call = Calls<Local>;
  module->osc_win_shared_query = shared_query;
  module->osc_win_attach = Call::attach;
  module->osc_win_detach = Call::detach;
  module->osc_put = Call::put;
  module->osc_get = Call::get;
  module->osc_accumulate = Call::accumulate;
  module->osc_compare_and_swap = Call::compare_and_swap;
  module->osc_fetch_and_op = Call::fetch_and_op;
  module->osc_get_accumulate = Call::get_accumulate;
  module->osc_rput = Call::rput;
  module->osc_rget = Call::rget;
  module->osc_raccumulate = Call::raccumulate;
  module->osc_rget_accumulate = Call::rget_accumulate;
  module->osc_fence = Call::fence;
  module->osc_start = Call::start;
  module->osc_complete = Call::complete;
  module->osc_post = Call::post;
  module->osc_wait = Call::wait;
  module->osc_test = Call::test;
  module->osc_lock = Call::lock;
  module->osc_unlock = Call::unlock;
  module->osc_lock_all = Call::lock_all;
  module->osc_unlock_all = Call::unlock_all;
  module->osc_sync = Call::sync;
  module->osc_flush = Call::flush;
  module->osc_flush_all = Call::flush_all;
  module->osc_flush_local = Call::flush_local;
  module->osc_flush_local_all = Call::flush_local_all;
}

}  // namespace transom::host
