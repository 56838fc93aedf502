// The C half of transom_notify.f90, which knows no ABI's handles.
#pragma once

#include <cstdint>

#include "host/shim/entries.h"

/// As c_call in transom_notify.f90. Programs have that compiled in, so no field or number may change.
struct transom_fortran_call {
  enum Kind : int {
    put,
    get,
    accumulate,
    get_accumulate,
    set_num,
    get_num,
    get_value,
    reset_value,
    threshold
  };
  struct Buffer {
    void* address;
    int count, datatype;
  };

  Buffer origin, result;
  std::int64_t disp, value;
  Kind kind;
  int win, index, rank, count, datatype, op, info, has_request, request;
};

namespace transom::host {

MPI_Win window_from_fortran(int win);

int make_fortran_call(const transom_notify_entries& entries, transom_fortran_call& call);

}  // namespace transom::host
