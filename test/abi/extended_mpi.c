/* Linked in front of a real MPI, this library stands in for a vendor's, which has window calls of its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int PMPI_Init(int* argc, char*** argv) {
  return ((int (*)(int*, char***))dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv);
}

int PMPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  return ((int (*)(MPI_Request*, int*, MPI_Status*))dlsym(RTLD_NEXT, "PMPI_Test"))(request, flag, status);
}

int PMPI_Comm_rank(MPI_Comm comm, int* rank) {
  return ((int (*)(MPI_Comm, int*))dlsym(RTLD_NEXT, "PMPI_Comm_rank"))(comm, rank);
}

static int reached(MPI_Win win, int value) {
  return win != MPI_WIN_NULL && printf("the host MPI got %d\n", value) > 0 ? MPI_SUCCESS : MPI_ERR_WIN;
}

/* One that Transom has heard of, and one that it has not. */
int MPIX_Win_wait_stream(MPI_Win win, int value) { return reached(win, value); }
int MPIX_Win_invent(MPI_Win win, int value) { return reached(win, value); }
/* A name of Transom's, with another signature. */
int MPIX_Put_notify(MPI_Win win, int value) { return reached(win, value); }
