#pragma once

#include "host/ompi/bridge.h"
#include "host/window.h"

namespace transom::host {

/// The component's adapter for Calls. Open MPI calls the error handler with what `serve` returns.
struct Component {
  template <class Body>
  static int serve(const char* name, MPI_Win win, const Body& body) noexcept {
    Window& window = *static_cast<Window*>(transom_window_of(win));
    return guarded(name, &window.core(), [&] { body(window); });
  }

  static MPI_Request finished(MPI_Win /*win*/) noexcept { return transom_finished_request; }

  static MPI_Request wrap(osc::Request request, MPI_Win win) {
    MPI_Request handle = transom_pending_request(win);
    if (handle == nullptr) throw std::bad_alloc();
    Process::current()->requests.add(std::move(request), handle);
    return handle;
  }
};

}  // namespace transom::host
