/* No races: each case has its accesses ordered in one way alone, and checks their values. */
#include <pthread.h>

#include "common.h"
#ifdef TEST_COMPONENT
#include <mpi-ext.h>
#endif

enum { DATA = 64 };

static int round_number;

/* Rank 0 writes new words of rank 1's, and completes that. */
static void produce(void) {
  const int values[4] = {7, 7, 7, 7};
  ++round_number;
  if (rank != 0) return;
  MPI_Put(values, 4, MPI_INT, 1, DATA + 4L * round_number, 4, MPI_INT, win);
  MPI_Win_flush(1, win);
}

static void consume(void) {
  if (rank == 1) CHECK(base[DATA + 4 * round_number + 3]++ == 7);
}

static void messages(void) {
  MPI_Request requests[2];
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Comm twin = MPI_COMM_NULL;
  int flag = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &twin);

  produce(); /* By way of a third rank, and wildcards. */
  if (rank != 0) hear(MPI_ANY_SOURCE, MPI_ANY_TAG);
  if (rank != 1) tell(rank == 0 ? 2 : 1, 3);
  consume();
  barrier();

  if (rank == 0) tell(1, 0); /* The later receive ends first. */
  produce();
  if (rank == 0) tell(1, 0);
  if (rank == 1) {
    for (int i = 0; i < 2; ++i) MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    consume();
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  }

  if (rank == 0) MPI_Isend(NULL, 0, MPI_INT, 1, 0, twin, &requests[0]); /* One tag, on two communicators. */
  produce();
  if (rank == 0) tell(1, 0), MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  if (rank == 1) hear(0, 0), consume(), MPI_Recv(NULL, 0, MPI_INT, 0, 0, twin, MPI_STATUS_IGNORE);

  produce();
  if (rank == 0) tell(1, 1);
  while (rank == 1 && !flag) MPI_Iprobe(0, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  consume();
  if (rank == 1) hear(0, 1);

  produce();
  if (rank == 0) tell(1, 1);
  if (rank == 1) MPI_Mprobe(0, 1, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
  consume();

  produce(); /* Against the direction of a synchronous send. */
  if (rank == 0) hear(1, 2);
  if (rank == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD);
  consume();

  if (rank == 0) MPI_Mprobe(1, 2, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  produce();
  if (rank == 0) MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD);
  consume();

  if (rank == 0) MPI_Send_init(NULL, 0, MPI_INT, 1, 4, MPI_COMM_WORLD, requests);
  if (rank == 1) MPI_Recv_init(NULL, 0, MPI_INT, 0, 4, MPI_COMM_WORLD, requests);
  for (int turn = 0; turn < 3; ++turn) {
    int index = 0;
    produce();
    if (rank != 2) MPI_Start(requests), MPI_Waitany(1, requests, &index, MPI_STATUS_IGNORE);
    consume();
  }
  if (rank != 2) MPI_Request_free(requests);
  MPI_Comm_free(&twin);
}

/* One tag, on two communicators that have the same ranks and no parent in common. */
static void siblings(void) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  MPI_Comm_split(MPI_COMM_WORLD, rank == 1, 0, &side);
  for (int inter = 0; inter < 2; ++inter) {
    MPI_Comm comms[2];
    MPI_Request request = MPI_REQUEST_NULL;
    for (int i = 0; i < 2; ++i) {
      if (inter) MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank != 1, 9, &comms[i]);
      if (!inter) MPI_Comm_create_group(MPI_COMM_WORLD, all, 9, &comms[i]);
    }
    if (rank == 0) MPI_Isend(NULL, 0, MPI_INT, !inter, 0, comms[0], &request);
    produce();
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, !inter, 0, comms[1]), MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 1; i >= 0; --i) {
      if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, comms[i], MPI_STATUS_IGNORE);
      if (i == 1) consume();
      MPI_Comm_free(&comms[i]);
    }
  }
  MPI_Comm_free(&side);
  MPI_Group_free(&all);
}

/* The later of two wildcards ends first, and many messages lie between theirs. */
static void wildcards_and_a_backlog(void) {
  enum { BACKLOG = 200 };
  MPI_Request backlog[BACKLOG];
  MPI_Status statuses[BACKLOG];
  MPI_Request requests[2];
  for (int i = 0; rank == 1 && i < BACKLOG; ++i)
    MPI_Irecv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &backlog[i]);
  barrier();
  for (int i = 0; rank == 0 && i <= BACKLOG; ++i) tell(1, i != 0);
  produce();
  if (rank == 0) tell(1, 0);
  if (rank != 1) return;
  pause_ms(50);
  for (int i = 0; i < 2; ++i) MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[i]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  consume();
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Waitall(BACKLOG, backlog, statuses);
}

/* The receiver stays in one call while more clocks are sent than libfabric's tcp keeps unexpected. The sender
 * then makes no more MPI calls. */
static void many_messages_for_one_wait(void) {
  enum { MESSAGES = 200 };
  static const int raised = 1;
  MPI_Request requests[MESSAGES];
  MPI_Status statuses[MESSAGES];
  for (int i = 0; rank == 1 && i < MESSAGES; ++i)
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
  barrier();
  for (int i = 1; rank == 0 && i < MESSAGES; ++i) tell(1, 0);
  produce();
  if (rank == 0) {
    tell(1, 0);
    while (*(volatile int*)base == 0) pause_ms(1);
  } else if (rank == 1) {
    MPI_Waitall(MESSAGES, requests, statuses);
    consume();
    MPI_Put(&raised, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_flush(0, win);
  }
  barrier(); /* Later messages must get their own clocks. */
  produce();
  if (rank == 0) tell(1, 0);
  if (rank == 1) hear(0, 0);
  consume();
}

/* The sender has much to tell the receiver's checker, but makes no more MPI calls. */
static void message_from_a_busy_rank(void) {
  static const int raised = 1;
  if (rank == 0) {
    for (int i = 0; i < 400; ++i) MPI_Put(&raised, 1, MPI_INT, 1, WORDS - 1 - i, 1, MPI_INT, win);
    MPI_Win_flush(1, win);
    tell(1, 0);
    while (*(volatile int*)base == 0) pause_ms(1);
  } else if (rank == 1) {
    hear(0, 0);
    MPI_Put(&raised, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_flush(0, win);
  }
}

/* Likewise an origin, whose target is in MPI_Win_wait. */
static void epoch_of_a_busy_rank(void) {
  static const int raised = 1;
  int* words = NULL;
  MPI_Win other = MPI_WIN_NULL;
  MPI_Group peer = group_of(rank == 0);
  MPI_Win_allocate(WORDS * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &words, &other);
  if (rank == 0) {
    MPI_Win_start(peer, 0, other);
    for (int i = 0; i < WORDS; ++i) MPI_Put(&raised, 1, MPI_INT, 1, i, 1, MPI_INT, other);
    MPI_Win_complete(other);
    while (*(volatile int*)base == 0) pause_ms(1);
  } else if (rank == 1) {
    MPI_Win_post(peer, 0, other);
    MPI_Win_wait(other);
    MPI_Put(&raised, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_flush(0, win);
  }
  MPI_Win_free(&other);
  MPI_Group_free(&peer);
}

/* The rank that passes the word on is the one whose send has failed. */
static void after_a_failed_send(void) {
  int found[4];
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  CHECK(rank != 2 || MPI_Send(NULL, -1, MPI_INT, 1, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
  produce();
  if (rank != 0) hear(MPI_ANY_SOURCE, 0);
  if (rank != 1) tell(rank == 0 ? 2 : 1, 0);
  consume();
  if (rank == 1)
    MPI_Get(found, 4, MPI_INT, 1, DATA + 4L * round_number, 4, MPI_INT, win), MPI_Win_flush(1, win);
}

static void persistent_barrier_of_open_mpi_4(void) {
#ifdef TEST_COMPONENT
  MPI_Request request = MPI_REQUEST_NULL;
  MPIX_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  produce(), MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE), consume();
  MPI_Request_free(&request);
#endif
}

static void collectives(void) {
  int token = 0;
  int result = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm across = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 1, 0, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 1 ? 0 : 1, 9, &across);
  produce(), MPI_Bcast(&token, 1, MPI_INT, 0, MPI_COMM_WORLD), consume();
  produce(), MPI_Reduce(&token, &result, 1, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD), consume();
  produce(), MPI_Scan(&token, &result, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), consume();
  produce(), MPI_Allreduce(&token, &result, 1, MPI_INT, MPI_SUM, across), consume();
  produce(), MPI_Ibarrier(MPI_COMM_WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE), consume();
  MPI_Comm_free(&across);
  MPI_Comm_free(&side);
}

static void increment(int target) {
  int value = 0;
  MPI_Get(&value, 1, MPI_INT, target, DATA, 1, MPI_INT, win);
  MPI_Win_flush_local(target, win);
  ++value;
  MPI_Put(&value, 1, MPI_INT, target, DATA, 1, MPI_INT, win);
  MPI_Win_flush(target, win);
}

static void locks(void) {
  for (int turn = 0; turn < 10; ++turn) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    if (rank == 1) ++base[DATA];
    if (rank != 1) increment(1);
    MPI_Win_unlock(1, win);
    int seen = 0;
    MPI_Win_lock_all(0, win);
    MPI_Get(&seen, 1, MPI_INT, 1, DATA, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    CHECK(seen > turn);
  }
  barrier();
  CHECK(rank != 1 || base[DATA] == 30);
}

static int turns_with_lock = 5;

static void lock_of_atomics(void) {
  const int taken = 1;
  const int free = 0;
  for (int turn = 0; turn < turns_with_lock; ++turn) {
    for (int found = taken; found != free; MPI_Win_flush(2, win))
      MPI_Compare_and_swap(&taken, &free, &found, MPI_INT, 2, 0, win);
    increment(1);
    MPI_Accumulate(&free, 1, MPI_INT, 2, 0, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_flush(2, win);
  }
  barrier();
  CHECK(rank != 1 || base[DATA] == 3 * turns_with_lock);
}

static void* keep_flushing(void* done) {
  while (!__atomic_load_n((int*)done, __ATOMIC_RELAXED)) MPI_Win_flush_all(win);
  return NULL;
}

static void lock_beside_another_threads_flushes(void) {
  int done = 0;
  pthread_t thread;
  turns_with_lock = 50;
  CHECK(pthread_create(&thread, NULL, keep_flushing, &done) == 0);
  lock_of_atomics();
  __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
  pthread_join(thread, NULL);
}

/* Each message names four words that are ready. */
static void* pass_words(void* next) {
  const int values[4] = {7, 7, 7, 7};
  int found[4];
  for (int at = 0; (at = __atomic_fetch_add((int*)next, 4, __ATOMIC_RELAXED)) < WORDS;) {
    if (rank == 0) {
      MPI_Put(values, 4, MPI_INT, 0, at, 4, MPI_INT, win);
      MPI_Win_flush(0, win);
      MPI_Send(&at, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(&at, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Get(found, 4, MPI_INT, 0, at, 4, MPI_INT, win);
      MPI_Win_flush(0, win);
      CHECK(found[3] == 7);
    }
  }
  return NULL;
}

static void threads_with_one_tag(void) {
  enum { THREADS = 4 };
  pthread_t threads[THREADS];
  int next = 0;
  if (rank == 2) return;
  for (int i = 0; i < THREADS; ++i) CHECK(pthread_create(&threads[i], NULL, pass_words, &next) == 0);
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], NULL);
}

/* The target polls a flag by loads, and clears it before the origin has flushed. */
static void polling(void) {
  static const int raised = 1;
  volatile int* flag = base;
  for (int turn = 0; turn < 4; ++turn) {
    produce();
    if (rank == 0) MPI_Put(&raised, 1, MPI_INT, 1, 2L * turn, 1, MPI_INT, win);
    if (rank != 1) continue;
    if (turn == 0) pause_ms(50); /* So that the first load succeeds. */
    while (flag[2L * turn] == 0) {
      if (turn % 2 != 0) MPI_Win_sync(win);
    }
    consume();
    flag[2L * turn] = 0;
  }
}

static void polling_by_an_atomic(void) {
  static const int raised = 1;
  produce();
  if (rank == 0)
    MPI_Accumulate(&raised, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_REPLACE, win), MPI_Win_flush(1, win);
  while (rank == 1 && !__atomic_load_n(base, __ATOMIC_ACQUIRE)) MPI_Win_sync(win);
  consume();
}

__attribute__((noinline)) static int peek(const volatile int* word) { return *word; }

static void polling_by_a_function(void) {
  static const int raised = 1;
  produce();
  if (rank == 0) MPI_Put(&raised, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
  if (rank != 1) return;
  do MPI_Win_sync(win);
  while (peek(base) == 0);
  consume();
}

/* The first flag tells that the second has been put, and each is up at its first test. */
static void two_flags(void) {
  static const int raised = 1;
  volatile int* flags = base;
  for (int i = 0; rank == 0 && i < 2; ++i) MPI_Put(&raised, 1, MPI_INT, 1, 2L * i, 1, MPI_INT, win);
  if (rank != 1) return;
  pause_ms(50);
  while (flags[0] == 0) pause_ms(1);
  while (flags[2] == 0) pause_ms(1);
}

/* A loop uses one word, and then waits for the next one's flag. */
static void polling_between_uses(void) {
  static const int raised = 1;
  static const volatile int turns = 4;
  const volatile int* words = base;
  for (int turn = 0; rank == 0 && turn < turns; ++turn) {
    MPI_Put(&raised, 1, MPI_INT, 1, DATA + turn, 1, MPI_INT, win);
    MPI_Win_flush(1, win);
    MPI_Put(&raised, 1, MPI_INT, 1, turn, 1, MPI_INT, win);
    MPI_Win_flush(1, win);
    if (turn == 0) tell(1, 0);
  }
  if (rank != 1) return;
  hear(0, 0);
  pause_ms(50);
  for (int turn = 0; turn < turns; ++turn) {
    sink = words[DATA + turn];
    while (turn + 1 < turns && words[turn + 1] == 0) pause_ms(1);
  }
}

static void bytes_then_numbers(void) {
  const int value = 2;
  MPI_Accumulate(&value, sizeof value, MPI_BYTE, 1, rank, sizeof value, MPI_BYTE, MPI_REPLACE, win);
  MPI_Win_flush_local(1, win);
  MPI_Accumulate(&value, 1, MPI_INT, 1, rank, 1, MPI_INT, MPI_SUM, win);
  MPI_Win_flush(1, win);
  barrier();
  CHECK(rank != 1 || base[2] == 4);
}

static void disjoint_bytes(void) {
  const int values[8] = {0};
  const int addend = 1;
  MPI_Datatype column = column_of(8, 3);
  MPI_Win_fence(0, win);
  if (rank != 1) MPI_Put(values, 8, MPI_INT, 1, rank, 1, column, win);
  for (int i = 0; i < 8; ++i) base[3 * i + 1] = values[i];
  MPI_Accumulate(&addend, 1, MPI_INT, 1, DATA, 1, MPI_INT, MPI_SUM, win);
  MPI_Win_fence(0, win);
  CHECK(rank != 1 || base[DATA] == 3);
  MPI_Type_free(&column);
}

static void ring_of_epochs(void) {
  MPI_Group left = group_of((rank + 2) % 3);
  MPI_Group right = group_of((rank + 1) % 3);
  for (int turn = 1; turn < 4; ++turn) {
    MPI_Win_post(left, 0, win);
    MPI_Win_start(right, 0, win);
    MPI_Put(&turn, 1, MPI_INT, (rank + 1) % 3, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    CHECK(base[0]-- == turn);
  }
  MPI_Group_free(&left);
  MPI_Group_free(&right);
}

static void flag_in_shared_memory(void) {
  int* flag = NULL;
  int unit = 0;
  MPI_Aint bytes = 0;
  MPI_Win shared = MPI_WIN_NULL;
  MPI_Win_allocate_shared(sizeof *flag, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &shared);
  *flag = 0;
  barrier();
  MPI_Win_shared_query(shared, 2, &bytes, &unit, &flag);
  produce();
  if (rank == 0) __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) pause_ms(1);
  consume();
  MPI_Win_free(&shared);
}

enum { SENDS = 300 };

static void* send_beside_barriers(void* unused) {
  for (int i = 0; i < SENDS; ++i) tell(1, 5), pause_ms(i % 2);
  return unused;
}

/* The receiver's checker stops polling once it has passed its own part of a barrier. */
static void sends_beside_barriers(void) {
  pthread_t sender;
  MPI_Request requests[SENDS];
  MPI_Status statuses[SENDS];
  for (int i = 0; rank == 1 && i < SENDS; ++i)
    MPI_Irecv(NULL, 0, MPI_INT, 0, 5, MPI_COMM_WORLD, &requests[i]);
  barrier();
  if (rank == 0) pthread_create(&sender, NULL, send_beside_barriers, NULL);
  for (int i = 0; i < 100; ++i) barrier();
  if (rank == 0) pthread_join(sender, NULL);
  if (rank == 1) MPI_Waitall(SENDS, requests, statuses);
}

int main(int argc, char** argv) {
  const int unfollowed = argc > 1; /* The cases that the summary names. */
  start_test(&argc, &argv, unfollowed ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
  CHECK(ranks == 3);
  if (unfollowed) {
    run_case(lock_beside_another_threads_flushes, 1);
    run_case(threads_with_one_tag, 1);
    run_case(sends_beside_barriers, 1);
    run_case(after_a_failed_send, 1);
    run_case(persistent_barrier_of_open_mpi_4, 1);
    return finish_test();
  }
  run_case(messages, 1);
  run_case(siblings, 1);
  run_case(wildcards_and_a_backlog, 1);
  run_case(many_messages_for_one_wait, 1);
  run_case(message_from_a_busy_rank, 1);
  run_case(epoch_of_a_busy_rank, 1);
  run_case(collectives, 1);
  run_case(locks, 0);
  run_case(lock_of_atomics, 1);
  run_case(polling, 1);
  run_case(polling_by_an_atomic, 1);
  run_case(polling_by_a_function, 1);
  run_case(two_flags, 1);
  run_case(polling_between_uses, 1);
  run_case(bytes_then_numbers, 1);
  run_case(disjoint_bytes, 0);
  run_case(ring_of_epochs, 0);
  if (flavors() > SHARED) run_case(flag_in_shared_memory, 1);
  return finish_test();
}
