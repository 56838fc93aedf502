/* A profiler that moves any test program to a stand-in's GPU. Transom gets device addresses for all
 * buffers and for the memory of all windows but shared ones, while the program keeps its own way to
 * the same bytes. So it sees at once if a copy has not been waited for. */
#include <mpi.h>

#include "../rma/memory.h"
#include "stand_in/hooks.h"

__attribute__((constructor)) static void start_gpu(void) { enter_gpu(0); }

static void* moved(const void* address) {
  return address != NULL ? (void*)((intptr_t)address + STAND_IN_ALIAS) : NULL;
}

static MPI_Aint moved_displacement(MPI_Aint displacement, MPI_Win win) {
  int* flavor = NULL;
  int found = 0;
  PMPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavor, &found);
  return found && *flavor == MPI_WIN_FLAVOR_DYNAMIC ? displacement + STAND_IN_ALIAS : displacement;
}

int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return PMPI_Win_create(moved(base), size, unit, info, comm, win);
}

int MPI_Win_attach(MPI_Win win, void* base, MPI_Aint size) { return PMPI_Win_attach(win, moved(base), size); }
int MPI_Win_detach(MPI_Win win, const void* base) { return PMPI_Win_detach(win, moved(base)); }

int MPI_Win_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win) {
  MPI_Info on_device = MPI_INFO_NULL;
  info != MPI_INFO_NULL ? PMPI_Info_dup(info, &on_device) : PMPI_Info_create(&on_device);
  PMPI_Info_set(on_device, "transom_memory_kind", wanted_vendor(0)->kinds[DEVICE]);
  PMPI_Info_set(on_device, "transom_gpu", "0");
  const int code = PMPI_Win_allocate(size, unit, on_device, comm, base, win);
  PMPI_Info_free(&on_device);
  if (code == MPI_SUCCESS && size != 0) *(void**)base = STAND_IN(expose)(*(void**)base);
  return code;
}

#define BUFFER(name) name, int name##_count, MPI_Datatype name##_type
#define MOVED(name) moved(name), name##_count, name##_type
#define TARGET int rank, MPI_Aint at, int count, MPI_Datatype type
#define MOVED_TARGET rank, moved_displacement(at, win), count, type

int MPI_Put(const void* BUFFER(a), TARGET, MPI_Win win) { return PMPI_Put(MOVED(a), MOVED_TARGET, win); }
int MPI_Get(void* BUFFER(a), TARGET, MPI_Win win) { return PMPI_Get(MOVED(a), MOVED_TARGET, win); }

int MPI_Accumulate(const void* BUFFER(a), TARGET, MPI_Op op, MPI_Win win) {
  return PMPI_Accumulate(MOVED(a), MOVED_TARGET, op, win);
}

int MPI_Get_accumulate(const void* BUFFER(a), void* BUFFER(b), TARGET, MPI_Op op, MPI_Win win) {
  return PMPI_Get_accumulate(MOVED(a), MOVED(b), MOVED_TARGET, op, win);
}

int MPI_Rput(const void* BUFFER(a), TARGET, MPI_Win win, MPI_Request* request) {
  return PMPI_Rput(MOVED(a), MOVED_TARGET, win, request);
}

int MPI_Rget(void* BUFFER(a), TARGET, MPI_Win win, MPI_Request* request) {
  return PMPI_Rget(MOVED(a), MOVED_TARGET, win, request);
}

int MPI_Raccumulate(const void* BUFFER(a), TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
  return PMPI_Raccumulate(MOVED(a), MOVED_TARGET, op, win, request);
}

int MPI_Rget_accumulate(const void* BUFFER(a), void* BUFFER(b), TARGET, MPI_Op op, MPI_Win win,
                        MPI_Request* request) {
  return PMPI_Rget_accumulate(MOVED(a), MOVED(b), MOVED_TARGET, op, win, request);
}

int MPI_Fetch_and_op(const void* a, void* b, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op,
                     MPI_Win win) {
  return PMPI_Fetch_and_op(moved(a), moved(b), type, rank, moved_displacement(at, win), op, win);
}

int MPI_Compare_and_swap(const void* a, const void* compare, void* b, MPI_Datatype type, int rank,
                         MPI_Aint at, MPI_Win win) {
  return PMPI_Compare_and_swap(moved(a), moved(compare), moved(b), type, rank, moved_displacement(at, win),
                               win);
}
