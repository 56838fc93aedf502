/* Replaces entries of Open MPI's table of wait functions, from MPI_Init on, whether or not the program uses
 * RMA. See docs/hosts.md. */
#include "host/ompi/requests.h"
/* That header comes first. */
#include "opal/runtime/opal_progress.h"

static ompi_request_fns_t host;

static bool is_ours(ompi_request_t* request) { return request->req_free == transom_free_request; }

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

static int wait_one(ompi_request_t** request, ompi_status_public_t* status) {
  if (*request == &ompi_request_empty && status == MPI_STATUS_IGNORE) {
    *request = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
  }
  /* A turn of Open MPI's loop ends with a system call, even if it has completed the awaited request. */
  if (is_pending(*request)) transom_progress();
  return host.req_wait(request, status);
}

/* With threads, Open MPI's waits for several requests point them all at one object on the stack, and leave
 * at the first signal. A second completion can then lock a mutex that is gone, so no pending request of
 * Transom's is passed to them. */

static int wait_any(size_t count, ompi_request_t** requests, int* index, ompi_status_public_t* status) {
  if (!any(is_ours, count, requests)) return host.req_wait_any(count, requests, index, status);
  int code = OMPI_SUCCESS;
  for (int done = 0; !done;) code = host.req_test_any(count, requests, index, &done, status);
  /* Open MPI's test drops the error of a persistent request. Any other is null by now. */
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
  /* Not by Open MPI's inline wait, which spins on a volatile bool: under UBSan, GCC 12 loads it only once. */
  for (size_t i = 0; i < count; ++i) {
    while (is_ours(requests[i]) && atomic_load(holds_of(requests[i])) > PROGRAMS_HOLD) opal_progress();
  }
  if (!any(has_failed, count, requests)) return host.req_wait_all(count, requests, statuses);

  /* Given a request that has failed already, Open MPI would spin for a signal that nobody sends. Messages
   * are left pending, since they may come from the rank that has failed. */
  for (size_t i = 0; i < count; ++i) {
    ompi_status_public_t* status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i];
    int done = 0;
    const int code = host.req_test(&requests[i], &done, status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = done ? code : MPI_ERR_PENDING;
  }
  return MPI_ERR_IN_STATUS;
}

void transom_replace_waits(void) {
  host = ompi_request_functions;
  ompi_request_functions.req_wait = wait_one;
  if (!opal_using_threads()) return;
  ompi_request_functions.req_wait_any = wait_any;
  ompi_request_functions.req_wait_some = wait_some;
  ompi_request_functions.req_wait_all = wait_all;
}

void transom_restore_waits(void) {
  if (host.req_wait != NULL) ompi_request_functions = host;
}
