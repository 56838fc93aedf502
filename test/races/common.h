/* Shared by the race checker's programs. A case runs on three ranks, between barriers. */
#pragma once

#include "../rma/test.h"

enum { WORDS = 2048 };

static MPI_Win win;
static int* base;
static volatile int sink;

static inline void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static inline void tell(int peer, int tag) { MPI_Send(NULL, 0, MPI_INT, peer, tag, MPI_COMM_WORLD); }

static inline void hear(int peer, int tag) {
  MPI_Recv(NULL, 0, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Each `stride`th of so many words. */
static inline MPI_Datatype column_of(int count, int stride) {
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, stride, MPI_INT, &column);
  MPI_Type_commit(&column);
  return column;
}

/* With a new window of zeros, and within MPI_Win_lock_all if the case is `passive`. */
static inline void run_case(void (*body)(void), int passive) {
  MPI_Win_allocate(WORDS * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  MPI_Win_set_name(win, "the grid");
  /* Zeroed by an operation, so that the stores use up none of the traps. */
  static const int zeros[WORDS];
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
  MPI_Put(zeros, WORDS, MPI_INT, rank, 0, WORDS, MPI_INT, win);
  MPI_Win_unlock(rank, win);
  barrier();
  if (passive) MPI_Win_lock_all(0, win);
  barrier();
  body();
  barrier();
  if (passive) MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}
