#include "host/calls.h"

#include "host/pmpi/library.h"

namespace transom::host::pmpi {

namespace {

/// Local to this file, so that the compiler inlines each call's body, which has one caller.
struct Local : Library {};

}  // namespace

void connect_calls(transom_entries& entries) {
  using Call = Calls<Local>;
  entries.Put = Call::put;
  entries.Get = Call::get;
  entries.Accumulate = Call::accumulate;
  entries.Get_accumulate = Call::get_accumulate;
  entries.Rput = Call::rput;
  entries.Rget = Call::rget;
  entries.Raccumulate = Call::raccumulate;
  entries.Rget_accumulate = Call::rget_accumulate;
  entries.Put_c = Call::put;
  entries.Get_c = Call::get;
  entries.Accumulate_c = Call::accumulate;
  entries.Get_accumulate_c = Call::get_accumulate;
  entries.Rput_c = Call::rput;
  entries.Rget_c = Call::rget;
  entries.Raccumulate_c = Call::raccumulate;
  entries.Rget_accumulate_c = Call::rget_accumulate;
  entries.Fetch_and_op = Call::fetch_and_op;
  entries.Compare_and_swap = Call::compare_and_swap;
  entries.Win_attach = Call::attach;
  entries.Win_detach = Call::detach;
  entries.Win_fence = Call::fence;
  entries.Win_post = Call::post;
  entries.Win_start = Call::start;
  entries.Win_complete = Call::complete;
  entries.Win_wait = Call::wait;
  entries.Win_test = Call::test;
  entries.Win_lock = Call::lock;
  entries.Win_unlock = Call::unlock;
  entries.Win_lock_all = Call::lock_all;
  entries.Win_unlock_all = Call::unlock_all;
  entries.Win_flush = Call::flush;
  entries.Win_flush_all = Call::flush_all;
  entries.Win_flush_local = Call::flush_local;
  entries.Win_flush_local_all = Call::flush_local_all;
  entries.Win_sync = Call::sync;
}

}  // namespace transom::host::pmpi
