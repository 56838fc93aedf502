#include "host/shim/narrow.h"

#include <limits.h>
#include <stddef.h>

#include "host/shim/log.h"

static const struct transom_entries* small;

/* A negative value makes the host MPI raise the error, on the right object. */
static int narrow(MPI_Count value) {
  if (value > INT_MAX) transom_log("error", "this MPI takes no count or unit beyond", "INT_MAX");
  return value < 0 || value > INT_MAX ? -1 : (int)value;
}

#define DECLARE(name, parameters, arguments) static int narrow_##name parameters;
TRANSOM_LARGE_COUNT_ENTRIES(DECLARE)

#define WIDE(name) TRANSOM_BUFFER(name, MPI_Count)
#define WIDE_TARGET TRANSOM_TARGET(MPI_Count)
#define BUFFER(name) name, narrow(name##_count), name##_type
#define TARGET rank, disp, narrow(count), type

static int narrow_Win_create_c(void* base, MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
                               MPI_Win* win) {
  return small->Win_create(base, size, narrow(unit), info, comm, win);
}

static int narrow_Win_allocate_c(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm, void* base,
                                 MPI_Win* win) {
  return small->Win_allocate(size, narrow(unit), info, comm, base, win);
}

static int narrow_Win_allocate_shared_c(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
                                        void* base, MPI_Win* win) {
  return small->Win_allocate_shared(size, narrow(unit), info, comm, base, win);
}

static int narrow_Win_shared_query_c(MPI_Win win, int rank, MPI_Aint* size, MPI_Aint* unit, void* base) {
  int found = 0;
  const int code = small->Win_shared_query(win, rank, size, unit != NULL ? &found : NULL, base);
  if (unit != NULL) *unit = found;
  return code;
}

static int narrow_Put_c(const void* WIDE(a), WIDE_TARGET, MPI_Win win) {
  return small->Put(BUFFER(a), TARGET, win);
}

static int narrow_Get_c(void* WIDE(a), WIDE_TARGET, MPI_Win win) {
  return small->Get(BUFFER(a), TARGET, win);
}

static int narrow_Accumulate_c(const void* WIDE(a), WIDE_TARGET, MPI_Op op, MPI_Win win) {
  return small->Accumulate(BUFFER(a), TARGET, op, win);
}

static int narrow_Get_accumulate_c(const void* WIDE(a), void* WIDE(b), WIDE_TARGET, MPI_Op op, MPI_Win win) {
  return small->Get_accumulate(BUFFER(a), BUFFER(b), TARGET, op, win);
}

static int narrow_Rput_c(const void* WIDE(a), WIDE_TARGET, MPI_Win win, MPI_Request* r) {
  return small->Rput(BUFFER(a), TARGET, win, r);
}

static int narrow_Rget_c(void* WIDE(a), WIDE_TARGET, MPI_Win win, MPI_Request* r) {
  return small->Rget(BUFFER(a), TARGET, win, r);
}

static int narrow_Raccumulate_c(const void* WIDE(a), WIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* r) {
  return small->Raccumulate(BUFFER(a), TARGET, op, win, r);
}

static int narrow_Rget_accumulate_c(const void* WIDE(a), void* WIDE(b), WIDE_TARGET, MPI_Op op, MPI_Win win,
                                    MPI_Request* r) {
  return small->Rget_accumulate(BUFFER(a), BUFFER(b), TARGET, op, win, r);
}

void transom_add_large_counts(struct transom_entries* host) {
  small = host;
  if (host->Rget_accumulate == NULL) return;
#define ADD(name, parameters, arguments) \
  if (host->name == NULL) host->name = narrow_##name;
  TRANSOM_LARGE_COUNT_ENTRIES(ADD)
}
