// The calls on windows.
#pragma once

#include "races/calls/call.h"

namespace transom::races {

enum class Verb : std::uint8_t { put, get, accumulate, get_accumulate, fetch_and_op, compare_and_swap };

int operation(Checker& checker, const Call& call, Verb verb, bool has_request, bool notifies);

template <Verb kVerb, bool kHasRequest = false, bool kNotifies = false>
int on_operation(Checker& checker, const Call& call) {
  return operation(checker, call, kVerb, kHasRequest, kNotifies);
}

Handler on_win_create, on_win_allocate, on_win_allocate_shared, on_win_create_dynamic, on_win_free, on_attach,
    on_detach, on_shared_query;
Handler on_fence, on_win_post, on_win_start, on_win_complete, on_win_wait, on_win_test;
Handler on_lock, on_lock_all, on_unlock, on_unlock_all, on_flush, on_flush_all, on_flush_local,
    on_flush_local_all;
Handler on_set_counters, on_read_counter, on_threshold, on_fortran_notification;
/// For a call that orders nothing, but may run Transom's engine.
Handler on_other;

}  // namespace transom::races
