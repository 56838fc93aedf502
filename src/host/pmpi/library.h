#pragma once

#include "host/pmpi/finished.h"
#include "host/pmpi/handles.h"
#include "host/pmpi/module.h"

namespace transom::host::pmpi {

/// The library's adapter for Calls.
struct Library {
  template <class Body>
  static int serve(const char* name, MPI_Win win, const Body& body) {
    return pmpi::serve(name, win, body);
  }

  static MPI_Request finished(MPI_Win win) {
    MPI_Request cheap = FinishedRequests::take();
    return cheap != MPI_REQUEST_NULL ? cheap : wrap_request({}, win);
  }

  static MPI_Request wrap(osc::Request request, MPI_Win win) { return wrap_request(std::move(request), win); }
};

}  // namespace transom::host::pmpi
