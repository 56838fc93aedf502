/* What waits.c needs to know of the component's requests. C only. */
#pragma once

#include "host/ompi/bridge.h"
/* That header comes first. */
#include <stdatomic.h>

#include "ompi/request/request.h"

typedef struct {
  ompi_request_t super;
  /* One each for the program, the operation, and the call that completes the request. Unlike Open MPI's own
   * count, this one orders memory, so the program sees all that the operation has done. */
  atomic_int holds;
} transom_request_t;

enum { PROGRAMS_HOLD = 1, ALL_HOLDS = 3 };

static inline atomic_int* holds_of(ompi_request_t* request) { return &((transom_request_t*)request)->holds; }

/* The `req_free` of Transom's requests, which tells them from Open MPI's. */
__attribute__((visibility("hidden"))) int transom_free_request(ompi_request_t** request);
