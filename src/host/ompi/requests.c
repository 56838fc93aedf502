/* The component's requests, and the waits for them. */

#include "host/ompi/bridge.h"
/* That header comes first. */

#include <stdatomic.h>
#include <stdlib.h>

#include "ompi/request/request.h"
#include "ompi/win/win.h"
#include "opal/runtime/opal_progress.h"

/* Requests */

typedef struct {
  ompi_request_t super;
  /* Of the program, the operation, and the call that completes it. Unlike Open MPI's own count, this one
   * orders memory, so the program sees all that the operation has done. */
  atomic_int holds;
} transom_request_t;

enum { PROGRAMS_HOLD = 1, ALL_HOLDS = 3 };

static atomic_int* holds_of(ompi_request_t* request) { return &((transom_request_t*)request)->holds; }

static void let_go(ompi_request_t* request) {
  if (atomic_fetch_sub(holds_of(request), 1) == 1) OBJ_RELEASE(request);
}

static int free_request(ompi_request_t** request) {
  OMPI_REQUEST_FINI(*request);
  let_go(*request);
  *request = MPI_REQUEST_NULL;
  return OMPI_SUCCESS;
}

static int cancel_request(ompi_request_t* request, int complete) {
  (void)request;
  (void)complete;
  return MPI_ERR_REQUEST;
}

static void construct_request(transom_request_t* request) {
  request->super.req_type = OMPI_REQUEST_WIN;
  request->super.req_status = ompi_status_empty;
  request->super.req_free = free_request;
  request->super.req_cancel = cancel_request;
}

/* Windows that were freed before their failed requests. The wait looks for the window's handler after it has
 * freed the request, so they are kept to the end. */
static struct outlived {
  ompi_win_t* win;
  struct outlived* next;
} * _Atomic outlived;

static void release_window(ompi_win_t* win) {
  if (win->w_osc_module != NULL) {
    OBJ_RELEASE(win);
    return;
  }
  struct outlived* entry = malloc(sizeof *entry);
  if (entry == NULL) return;
  entry->win = win;
  entry->next = atomic_exchange(&outlived, entry);
}

static void release_outlived_windows(void) {
  for (struct outlived *entry = atomic_exchange(&outlived, NULL), *next; entry != NULL; entry = next) {
    next = entry->next;
    OBJ_RELEASE(entry->win);
    free(entry);
  }
}

static void destruct_request(transom_request_t* request) {
  if (request->super.req_status.MPI_ERROR != MPI_SUCCESS) release_window(request->super.req_mpi_object.win);
}

static OBJ_CLASS_INSTANCE(transom_request_t, ompi_request_t, construct_request, destruct_request);

MPI_Request transom_finished_request(void) { return &ompi_request_empty; }

MPI_Request transom_pending_request(MPI_Win win) {
  transom_request_t* request = OBJ_NEW(transom_request_t);
  if (request == NULL) return NULL;
  OMPI_REQUEST_INIT(&request->super, false);
  request->super.req_state = OMPI_REQUEST_ACTIVE;
  request->super.req_mpi_object.win = win;
  atomic_init(&request->holds, ALL_HOLDS);
  return &request->super;
}

void transom_finish_request(void* request, int code) {
  ompi_request_t* finished = request;
  /* The wait will call the window's error handler, perhaps after the window has been freed. */
  if (code != MPI_SUCCESS) OBJ_RETAIN(finished->req_mpi_object.win);
  finished->req_status.MPI_ERROR = code;
  atomic_fetch_sub(holds_of(finished), 1);
  ompi_request_complete(finished, true);
  let_go(finished);
}

/* Waits */

static ompi_request_fns_t host;

static bool is_ours(ompi_request_t* request) { return request->req_free == free_request; }

static bool is_pending(ompi_request_t* request) {
  return is_ours(request) && atomic_load(holds_of(request)) == ALL_HOLDS;
}

static bool has_failed(ompi_request_t* request) {
  const bool complete = is_ours(request)
                            ? !is_pending(request)
                            : request->req_state != OMPI_REQUEST_INACTIVE && REQUEST_COMPLETE(request);
  return complete && request->req_status.MPI_ERROR != MPI_SUCCESS;
}

static bool any(bool (*test)(ompi_request_t*), size_t count, ompi_request_t** requests) {
  for (size_t i = 0; i < count; ++i) {
    if (test(requests[i])) return true;
  }
  return false;
}

/* A turn of Open MPI's loop ends with a system call, even if it has completed the awaited request. */
static int wait_one(ompi_request_t** request, ompi_status_public_t* status) {
  if (is_pending(*request)) transom_progress();
  return host.req_wait(request, status);
}

/* With threads, Open MPI's waits for several requests point them all at one object on the stack, and leave
 * at the first signal. A second completion can then lock a mutex that is gone, so none of ours gets there. */

static int wait_any(size_t count, ompi_request_t** requests, int* index, ompi_status_public_t* status) {
  if (!any(is_ours, count, requests)) return host.req_wait_any(count, requests, index, status);
  int code = OMPI_SUCCESS;
  for (int done = 0; !done;) code = host.req_test_any(count, requests, index, &done, status);
  /* The host's test drops the error of a persistent request. Any other is null by now. */
  return code != OMPI_SUCCESS || *index == MPI_UNDEFINED ? code : requests[*index]->req_status.MPI_ERROR;
}

static int wait_some(size_t count, ompi_request_t** requests, int* done, int* indices,
                     ompi_status_public_t* statuses) {
  if (!any(is_ours, count, requests)) return host.req_wait_some(count, requests, done, indices, statuses);
  int code = OMPI_SUCCESS;
  for (*done = 0; *done == 0;) code = host.req_test_some(count, requests, done, indices, statuses);
  return code;
}

static int wait_all(size_t count, ompi_request_t** requests, ompi_status_public_t* statuses) {
  /* Not by the host's inline wait, which spins on a volatile bool: under UBSan, GCC 12 loads it only once. */
  for (size_t i = 0; i < count; ++i) {
    while (is_ours(requests[i]) && atomic_load(holds_of(requests[i])) > PROGRAMS_HOLD) opal_progress();
  }
  if (!any(has_failed, count, requests)) return host.req_wait_all(count, requests, statuses);

  /* Given a request that has failed already, the host would spin for a signal that nobody sends. Messages
   * are left pending, since they may come from the rank that has failed. */
  for (size_t i = 0; i < count; ++i) {
    ompi_status_public_t* status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i];
    int done = 0;
    const int code = host.req_test(&requests[i], &done, status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = done ? code : MPI_ERR_PENDING;
  }
  return MPI_ERR_IN_STATUS;
}

void transom_open_requests(void) {
  /* Left to the first OBJ_NEW, this would not be ordered before another thread's. */
  opal_class_initialize(OBJ_CLASS(transom_request_t));
  host = ompi_request_functions;
  ompi_request_functions.req_wait = wait_one;
  if (!opal_using_threads()) return;
  ompi_request_functions.req_wait_any = wait_any;
  ompi_request_functions.req_wait_some = wait_some;
  ompi_request_functions.req_wait_all = wait_all;
}

void transom_close_requests(void) {
  if (host.req_wait != NULL) ompi_request_functions = host;
  release_outlived_windows();
}
