/* Races, each between the two lines that have the same mark. Those with a capital need loads and stores to be
 * seen. */
#include "common.h"

static const int one = 1;
static const int ones[4] = {1, 1, 1, 1};

static void two_origins(void) {
  MPI_Win_fence(0, win);
  for (int turn = 0; turn < 50; ++turn) {
    if (rank == 0) MPI_Put(ones, 4, MPI_INT, 1, 8, 4, MPI_INT, win);  /* @origins */
    if (rank == 2) MPI_Put(ones, 4, MPI_INT, 1, 10, 4, MPI_INT, win); /* @origins */
    MPI_Win_fence(0, win);
  }
}

static void datatypes(void) {
  const float real = 1;
  MPI_Datatype thirds = column_of(4, 3);
  MPI_Datatype fifths = column_of(4, 5);
  MPI_Win_fence(0, win);
  if (rank == 0) MPI_Put(ones, 4, MPI_INT, 1, 0, 1, thirds, win);                        /* @columns */
  if (rank == 2) MPI_Put(ones, 4, MPI_INT, 1, 1, 1, fifths, win);                        /* @columns */
  if (rank == 0) MPI_Accumulate(&one, 1, MPI_INT, 1, 99, 1, MPI_INT, MPI_SUM, win);      /* @types */
  if (rank == 2) MPI_Accumulate(&real, 1, MPI_FLOAT, 1, 99, 1, MPI_FLOAT, MPI_SUM, win); /* @types */
  MPI_Win_fence(0, win);
  MPI_Type_free(&thirds);
  MPI_Type_free(&fifths);
}

static void local_flush(void) {
  int value = 0;
  if (rank != 0) return;
  MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, win); /* @local_flush */
  MPI_Win_flush_local(1, win);
  MPI_Get(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, win); /* @local_flush */
  MPI_Win_flush(1, win);
}

static void shared_locks(void) {
  int value = 0;
  if (rank == 1) return;
  MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
  if (rank == 0) MPI_Put(ones, 4, MPI_INT, 1, 0, 4, MPI_INT, win);   /* @shared_locks */
  if (rank == 2) MPI_Get(&value, 1, MPI_INT, 1, 3, 1, MPI_INT, win); /* @shared_locks */
  MPI_Win_unlock(1, win);
}

static void buffers(void) {
  int stack[64];
  int* heap = calloc(WORDS, sizeof *heap);
  MPI_Request requests[2];
  if (rank == 0) {
    MPI_Get(stack, 64, MPI_INT, 1, 0, 64, MPI_INT, win); /* @Stack */
    sink = stack[37];                                    /* @Stack */
    MPI_Win_flush_local(1, win);
    MPI_Put(heap, WORDS, MPI_INT, 1, 0, WORDS, MPI_INT, win); /* @Heap */
    pause_ms(1);
    sink = heap[5];
    heap[1500] = 1; /* @Heap */
    MPI_Win_flush(1, win);
    MPI_Get(stack, 2, MPI_INT, 1, 0, 2, MPI_INT, win); /* @reused */
    MPI_Put(stack, 2, MPI_INT, 2, 0, 2, MPI_INT, win); /* @reused */
    MPI_Win_flush_all(win);
    MPI_Rget(stack, 1, MPI_INT, 1, 0, 1, MPI_INT, win, &requests[0]);
    MPI_Rget(stack + 1, 1, MPI_INT, 1, 0, 1, MPI_INT, win, &requests[1]); /* @request */
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    sink = stack[0];
    MPI_Send(stack + 1, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* @request */
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  }
  if (rank == 1) MPI_Recv(stack, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  free(heap);
}

static void barrier_without_flush(void) {
  if (rank == 0) MPI_Put(&one, 1, MPI_INT, 1, 7, 1, MPI_INT, win); /* @No_flush */
  barrier();
  MPI_Win_sync(win);
  if (rank == 1) sink = base[7]; /* @No_flush */
}

/* Neither the loop nor MPI_Win_sync makes this a poll. */
static void sweep_without_barrier(void) {
  int sum = 0;
  if (rank == 0) MPI_Put(&one, 1, MPI_INT, 1, 31, 1, MPI_INT, win); /* @Sweep */
  MPI_Win_flush_all(win);
  MPI_Win_sync(win);
  for (int i = 0; rank == 1 && i < 32; ++i) sum += ((volatile int*)base)[i]; /* @Sweep */
  sink = sum;
}

static void the_wrong_message(void) {
  if (rank == 0) {
    tell(1, 0);
    MPI_Accumulate(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, win); /* @Message */
    MPI_Win_flush(1, win);
    tell(1, 0);
  } else if (rank == 1) {
    pause_ms(20);
    hear(0, 0);
    base[0] = 5; /* @Message */
    hear(0, 0);
  }
}

static void against_a_broadcast(void) {
  int token = 0;
  int copy[64];
  volatile size_t bytes = sizeof copy;
  if (rank == 0) MPI_Put(ones, 4, MPI_INT, 1, 32, 4, MPI_INT, win); /* @Broadcast */
  MPI_Win_flush_all(win);
  MPI_Bcast(&token, 1, MPI_INT, 1, MPI_COMM_WORLD);
  if (rank != 1) return;
  memcpy(copy, base, bytes); /* @Broadcast */
  sink = copy[32];
}

static void flag_without_flush(void) {
  int flag = 0;
  if (rank == 0) {
    MPI_Put(&one, 1, MPI_INT, 1, 8, 1, MPI_INT, win); /* @Flag */
    MPI_Accumulate(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_flush(1, win);
  } else if (rank == 1) {
    while (flag == 0) {
      MPI_Fetch_and_op(NULL, &flag, MPI_INT, 1, 0, MPI_NO_OP, win);
      MPI_Win_flush(1, win);
    }
    sink = base[8]; /* @Flag */
  }
}

static void before_the_wait(void) {
  if (rank == 2) return;
  MPI_Group peer = group_of(1 - rank);
  if (rank == 0) {
    MPI_Win_start(peer, 0, win);
    MPI_Put(ones, 4, MPI_INT, 1, 0, 4, MPI_INT, win); /* @Exposure */
    MPI_Win_complete(win);
    tell(1, 0);
  } else {
    MPI_Win_post(peer, 0, win);
    hear(0, 0);
    sink = base[2]; /* @Exposure */
    MPI_Win_wait(win);
  }
  MPI_Group_free(&peer);
}

static void other_flavors(void) {
  int on_stack[4] = {0};
  int* attached = calloc(4, sizeof *attached);
  MPI_Aint address = 0;
  MPI_Win created = MPI_WIN_NULL;
  MPI_Win dynamic = MPI_WIN_NULL;
  MPI_Win_create(on_stack, sizeof on_stack, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &created);
  MPI_Win_fence(0, created);
  if (rank == 0) MPI_Put(ones, 4, MPI_INT, 1, 0, 4, MPI_INT, created); /* @Created */
  if (rank == 1) *(volatile int*)&on_stack[1] = 2;                     /* @Created */
  MPI_Win_fence(0, created);
  MPI_Win_free(&created);

  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &dynamic);
  MPI_Win_attach(dynamic, attached, 4 * sizeof *attached);
  MPI_Get_address(attached, &address);
  MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
  MPI_Win_fence(0, dynamic);
  if (rank == 0) MPI_Get(on_stack, 4, MPI_INT, 1, address, 4, MPI_INT, dynamic); /* @Dynamic */
  if (rank == 1) attached[3] = 2;                                                /* @Dynamic */
  MPI_Win_fence(0, dynamic);
  MPI_Win_detach(dynamic, attached);
  MPI_Win_free(&dynamic);
  free(attached);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  CHECK(ranks == 3);
  run_case(two_origins, 0);
  run_case(datatypes, 0);
  run_case(local_flush, 1);
  run_case(shared_locks, 0);
  run_case(buffers, 1);
  run_case(barrier_without_flush, 1);
  run_case(sweep_without_barrier, 1);
  run_case(the_wrong_message, 1);
  run_case(against_a_broadcast, 1);
  run_case(flag_without_flush, 1);
  run_case(before_the_wait, 0);
  run_case(other_flavors, 0);
  return finish_test();
}
