/* 2 ranks. The calls and datatypes with MPI_Count arguments, with one count that no int holds. */
#include "test.h"

static void every_call(MPI_Win win, const long* memory) {
  const int peer = 1 - rank;
  const long values[2] = {1, 2};
  long got[4][2];
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Datatype apart = MPI_DATATYPE_NULL;
  MPI_Type_create_subarray_c(2, (MPI_Count[]){2, 2}, (MPI_Count[]){2, 1}, (MPI_Count[]){0, 1}, MPI_ORDER_C,
                             MPI_LONG, &apart);
  MPI_Type_commit(&apart);
  MPI_Win_lock_all(0, win);
  MPI_Put_c(values, 2, MPI_LONG, peer, 0, 1, apart, win);
  MPI_Rput_c(values, 2, MPI_LONG, peer, 4, 2, MPI_LONG, win, &requests[0]);
  MPI_Win_flush(peer, win);
  MPI_Get_c(got[0], 2, MPI_LONG, peer, 0, 1, apart, win);
  MPI_Rget_c(got[1], 2, MPI_LONG, peer, 4, 2, MPI_LONG, win, &requests[1]);
  MPI_Win_flush(peer, win);
  MPI_Accumulate_c(values, 2, MPI_LONG, peer, 0, 1, apart, MPI_SUM, win);
  MPI_Raccumulate_c(values, 2, MPI_LONG, peer, 0, 1, apart, MPI_SUM, win, &requests[2]);
  MPI_Get_accumulate_c(values, 2, MPI_LONG, got[2], 2, MPI_LONG, peer, 0, 1, apart, MPI_SUM, win);
  MPI_Rget_accumulate_c(values, 2, MPI_LONG, got[3], 2, MPI_LONG, peer, 0, 1, apart, MPI_SUM, win,
                        &requests[3]);
  MPI_Waitall(4, requests, statuses);
  MPI_Win_unlock_all(win);
  meet(win);
  CHECK(got[0][1] == 2 && got[1][1] == 2 && got[2][1] == 6 && got[3][1] == 8 && memory[1] == 5 &&
        memory[3] == 10);
  MPI_Type_free(&apart);
}

static void huge_count(void) {
  const MPI_Count bytes = ((MPI_Count)1 << 31) + 5;
  char* memory = calloc(bytes, 1);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create_c(memory, rank == 1 ? bytes : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  if (rank == 0) memory[bytes - 1] = 7;
  MPI_Win_fence(0, win);
  if (rank == 0) MPI_Put_c(memory, bytes, MPI_CHAR, 1, 0, bytes, MPI_CHAR, win);
  MPI_Win_fence(0, win);
  CHECK(memory[bytes - 1] == 7);
  MPI_Win_free(&win);
  free(memory);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  long* memory = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate_c(6 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  every_call(win, memory);
  MPI_Win_free(&win);

  MPI_Aint size = 0;
  MPI_Aint unit = 0;
  long* base = NULL;
  MPI_Win_allocate_shared_c(8, (MPI_Aint)1 << 33, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &win);
  MPI_Win_shared_query_c(win, 0, &size, &unit, &base);
  CHECK(size == 8 && unit == (MPI_Aint)1 << 33 && base == memory && served_by_transom(win));
  MPI_Win_free(&win);
  huge_count();
  return finish_test();
}
