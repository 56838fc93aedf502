/* The component's requests. */

#include "host/ompi/requests.h"
/* That header comes first. */

#include <stdlib.h>

#include "ompi/win/win.h"

static void let_go(ompi_request_t* request) {
  if (atomic_fetch_sub(holds_of(request), 1) == 1) OBJ_RELEASE(request);
}

int transom_free_request(ompi_request_t** request) {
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
  request->super.req_free = transom_free_request;
  request->super.req_cancel = cancel_request;
}

/* Windows that were freed before their failed requests. The wait looks for the window's handler after it has
 * freed the request, so such windows are kept until MPI_Finalize. */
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

const MPI_Request transom_finished_request = &ompi_request_empty;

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

void transom_open_requests(void) {
  /* Left to the first OBJ_NEW, this would not be ordered before another thread's. */
  opal_class_initialize(OBJ_CLASS(transom_request_t));
}

void transom_close_requests(void) { release_outlived_windows(); }
