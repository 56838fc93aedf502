// The program's requests, and the calls that complete them.
#pragma once

#include "races/calls/call.h"

namespace transom::races {

/// What is to be done for a request.
struct Follower {
  enum class Outcome : std::uint8_t { done, failed, abandoned };

  /// `status` is null unless the request is done.
  std::function<void(Outcome, const void* status)> on_end;
  std::function<void()> on_start{};  ///< Only a persistent request has this.
};

/// `request` is the argument through which a call has just returned one.
void follow_request(Word request, Follower follower);

Handler on_wait, on_test, on_wait_any, on_test_any, on_wait_all, on_test_all, on_some, on_get_status,
    on_start, on_start_all, on_request_free;

}  // namespace transom::races
