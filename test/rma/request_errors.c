/* 2 ranks. A request's error reaches that request and its window's handler, and nothing else. With an
 * argument, several threads have failed requests at once, on windows that they create at once. */
#include <pthread.h>

#include "test.h"

enum { PEER = 1, UNATTACHED = 64, THREADS = 3, ROUNDS = 20 };

static _Thread_local int raised;

static void note(MPI_Win* win, int* code, ...) {
  (void)win;
  raised = class_of(*code);
}

static int ends_in(int code, int wanted) {
  const int seen = raised;
  raised = MPI_SUCCESS;
  return class_of(code) == wanted && seen == wanted;
}

static MPI_Win noting_window(MPI_Comm comm) {
  MPI_Win win = MPI_WIN_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Win_create_errhandler(note, &handler);
  MPI_Win_set_errhandler(win, handler);
  MPI_Errhandler_free(&handler);
  return win;
}

static MPI_Request get(MPI_Win win, long* word, MPI_Aint at) {
  MPI_Request request = MPI_REQUEST_NULL;
  CHECK(MPI_Rget(word, 1, MPI_LONG, PEER, at, 1, MPI_LONG, win, &request) == MPI_SUCCESS);
  return request;
}

static void each_has_its_own(MPI_Win win, MPI_Aint good) {
  enum { COUNT = 5 };
  const MPI_Aint at[COUNT] = {good, UNATTACHED, UNATTACHED, good, UNATTACHED};
  long words[COUNT] = {0};
  MPI_Request requests[COUNT];
  for (int i = 0; i < COUNT; ++i) requests[i] = get(win, &words[i], at[i]);
  CHECK(ends_in(MPI_Win_flush(PEER, win), MPI_SUCCESS));
  for (int i = 0; i < COUNT; ++i) {
    CHECK(
        ends_in(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), at[i] == good ? MPI_SUCCESS : MPI_ERR_RMA_RANGE));
    CHECK(words[i] == (at[i] == good));
  }
}

static void none_takes_a_flushs(MPI_Win win, MPI_Aint good) {
  long words[2] = {0};
  MPI_Get(&words[0], 1, MPI_LONG, PEER, UNATTACHED, 1, MPI_LONG, win);
  MPI_Request request = get(win, &words[1], good);
  CHECK(ends_in(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS) && words[1] == 1);
  CHECK(ends_in(MPI_Win_flush(PEER, win), MPI_ERR_RMA_RANGE));
}

static void probes_take_none(MPI_Win win, MPI_Aint good) {
  enum { WORDS = 1 << 15 };
  long* words = calloc(WORDS, sizeof *words);
  MPI_Datatype same_word = MPI_DATATYPE_NULL;
  MPI_Type_vector(WORDS, 1, 0, MPI_LONG, &same_word);
  MPI_Type_commit(&same_word);
  MPI_Put(&good, 1, MPI_LONG, PEER, UNATTACHED, 1, MPI_LONG, win);
  CHECK(ends_in(MPI_Get(words, WORDS, MPI_LONG, PEER, good, 1, same_word, win), MPI_SUCCESS));
  CHECK(ends_in(MPI_Win_flush(PEER, win), MPI_ERR_RMA_RANGE) && words[WORDS - 1] == 1);
  MPI_Type_free(&same_word);
  free(words);
}

enum several { WAITALL, TESTALL, WAITSOME, TESTSOME, WAYS };

static void complete_but_keep(MPI_Request request) {
  for (int done = 0; !done;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
}

static void in_status(MPI_Win win, MPI_Aint good, enum several way, int failed_before) {
  long words[2] = {0};
  MPI_Request requests[2] = {get(win, &words[0], good), get(win, &words[1], UNATTACHED)};
  if (failed_before) complete_but_keep(requests[1]);
  int failed = 0;
  while (requests[1] != MPI_REQUEST_NULL) {
    MPI_Status statuses[2];
    int indices[2] = {0, 1};
    int count = 2;
    int all = 0;
    const int code = way == WAITALL    ? MPI_Waitall(2, requests, statuses)
                     : way == TESTALL  ? MPI_Testall(2, requests, &all, statuses)
                     : way == WAITSOME ? MPI_Waitsome(2, requests, &count, indices, statuses)
                                       : MPI_Testsome(2, requests, &count, indices, statuses);
    if (code == MPI_SUCCESS) continue;
    failed += class_of(code) == MPI_ERR_IN_STATUS;
    for (int i = 0; i < count; ++i)
      CHECK(indices[i] == 0 || class_of(statuses[i].MPI_ERROR) == MPI_ERR_RMA_RANGE);
  }
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  CHECK(failed == 1 && raised == MPI_ERR_RMA_RANGE && words[0] == 1);
  raised = MPI_SUCCESS;
}

/* A wait for all may leave a message pending, but must not lose it. */
static void among_messages(MPI_Win win, MPI_Comm comm, MPI_Aint good, int with_statuses) {
  enum { NONE, BAD, GOOD, RECEIVE, SEND, COUNT };
  const long sent = 7;
  long words[COUNT] = {0};
  MPI_Request requests[COUNT] = {MPI_REQUEST_NULL, get(win, &words[BAD], UNATTACHED),
                                 get(win, &words[GOOD], good)};
  MPI_Irecv(&words[RECEIVE], 1, MPI_LONG, rank, 0, comm, &requests[RECEIVE]);
  MPI_Isend(&sent, 1, MPI_LONG, rank, 0, comm, &requests[SEND]);
  MPI_Status statuses[COUNT];
  /* Or GCC takes MPICH's constant for an array that is too short. */
  MPI_Status* volatile ignore = MPI_STATUSES_IGNORE;
  const int code = MPI_Waitall(COUNT, requests, with_statuses ? statuses : ignore);
  CHECK(class_of(code) == MPI_ERR_IN_STATUS && raised == MPI_ERR_RMA_RANGE);
  raised = MPI_SUCCESS;
  for (int i = 0; with_statuses && i < COUNT; ++i) {
    const int unless_bad = requests[i] == MPI_REQUEST_NULL ? MPI_SUCCESS : MPI_ERR_PENDING;
    CHECK(class_of(statuses[i].MPI_ERROR) == (i == BAD ? MPI_ERR_RMA_RANGE : unless_bad));
  }
  CHECK(ends_in(MPI_Waitall(COUNT, requests, statuses), MPI_SUCCESS));
  CHECK(words[GOOD] == 1 && words[RECEIVE] == sent);
}

static void any_of_two(MPI_Win win, MPI_Aint good) {
  long words[2] = {0};
  MPI_Request requests[2] = {get(win, &words[0], good), get(win, &words[1], UNATTACHED)};
  for (int left = 2; left >= 0; --left) {
    int index = 0;
    const int code = MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    CHECK((index == MPI_UNDEFINED) == (left == 0));
    CHECK(ends_in(code, index == 1 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS));
  }
  CHECK(words[0] == 1);
}

/* MPICH leaves the status of a send as it finds it. */
static void old_statuses_blame_nobody(MPI_Win win, MPI_Comm comm) {
  long word = 0;
  MPI_Status statuses[2];
  for (int bad = 0; bad < 2; ++bad) {
    MPI_Request requests[2];
    requests[bad] = get(win, &word, UNATTACHED);
    MPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, &requests[!bad]);
    CHECK(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
    CHECK(class_of(statuses[bad].MPI_ERROR) == MPI_ERR_RMA_RANGE && statuses[!bad].MPI_ERROR == MPI_SUCCESS);
  }
  raised = MPI_SUCCESS;
}

/* The receive is too short for the peer's message. */
static void beside_a_failed_message(MPI_Win win, MPI_Comm comm, MPI_Aint good, int of_any) {
  long words[2] = {0};
  if (rank == PEER) {
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Send(words, 2, MPI_LONG, 0, 0, comm);
    return;
  }
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Win_lock_all(0, win);
  if (of_any) {
    MPI_Recv_init(&words[0], 1, MPI_LONG, PEER, 0, comm, &requests[0]);
    MPI_Start(&requests[0]);
  } else {
    MPI_Irecv(&words[0], 1, MPI_LONG, PEER, 0, comm, &requests[0]);
  }
  MPI_Send(NULL, 0, MPI_BYTE, PEER, 0, comm);
  complete_but_keep(requests[0]);
  requests[1] = get(win, &words[1], good);
  if (of_any) {
    int index = 0;
    CHECK(class_of(MPI_Waitany(2, requests, &index, statuses)) == MPI_ERR_TRUNCATE && index == 0);
  } else {
    CHECK(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
    CHECK(class_of(statuses[0].MPI_ERROR) == MPI_ERR_TRUNCATE);
  }
  CHECK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE) == MPI_SUCCESS && words[1] == 1);
  if (requests[0] != MPI_REQUEST_NULL) MPI_Request_free(&requests[0]);
  MPI_Win_unlock_all(win);
}

static void asking_leaves_nothing_behind(MPI_Win win, int of_any) {
  long word = 0;
  MPI_Request request = get(win, &word, UNATTACHED);
  for (int done = 0; !done;) {
    if (!of_any) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    int index = 0;
    if (of_any) MPI_Request_get_status_any(1, &request, &index, &done, MPI_STATUS_IGNORE);
#else
    of_any = 0;
#endif
  }
  MPI_Request other = MPI_REQUEST_NULL;
  MPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &other);
  CHECK(ends_in(MPI_Wait(&other, MPI_STATUS_IGNORE), MPI_SUCCESS));
  CHECK(ends_in(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE));
}

static void* run(void* communicator) {
  MPI_Comm comm = *(MPI_Comm*)communicator;
  long one = 1;
  MPI_Aint good = 0;
  MPI_Win win = noting_window(comm);
  MPI_Win_attach(win, &one, sizeof one);
  MPI_Get_address(&one, &good);
  MPI_Bcast(&good, 1, MPI_AINT, PEER, comm);
  for (int round = 0; rank != PEER && round < ROUNDS; ++round) {
    MPI_Win_lock_all(0, win);
    each_has_its_own(win, good);
    none_takes_a_flushs(win, good);
    if (round == 0 || !transfers_are_slow()) probes_take_none(win, good);
    in_status(win, good, round % WAYS, round / WAYS % 2);
    among_messages(win, comm, good, round % 2);
    any_of_two(win, good);
    old_statuses_blame_nobody(win, comm);
    asking_leaves_nothing_behind(win, round % 2);
    CHECK(ends_in(MPI_Win_unlock_all(win), MPI_SUCCESS));
  }
  /* Only the component takes over waits from its host. */
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int of_any = 0; COMPONENT && of_any < 2; ++of_any) beside_a_failed_message(win, comm, good, of_any);
  MPI_Win_free(&win);
  return NULL;
}

static int count_deletion(MPI_Win win, int keyval, void* count, void* state) {
  (void)win, (void)keyval, (void)state;
  ++*(int*)count;
  return MPI_SUCCESS;
}

/* The next window may get the same handle, and its handler is fatal. */
static void after_its_window(void) {
  long word = 0;
  int keyval = MPI_KEYVAL_INVALID;
  int deletions = 0;
  MPI_Win win = noting_window(MPI_COMM_WORLD);
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, NULL);
  MPI_Win_set_attr(win, keyval, &deletions);
  MPI_Win_lock_all(0, win);
  MPI_Request request = rank != PEER ? get(win, &word, UNATTACHED) : MPI_REQUEST_NULL;
  CHECK(MPI_Win_unlock_all(win) == MPI_SUCCESS);
  MPI_Win_free(&win);
  CHECK(deletions == 1);
  MPI_Win_free_keyval(&keyval);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  CHECK(rank == PEER || class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_RMA_RANGE);
  MPI_Win_free(&win);
}

int main(int argc, char** argv) {
  const int threads = argc > 1 ? THREADS : 1;
  start_test(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
  MPI_Comm comms[THREADS];
  pthread_t others[THREADS];
  for (int i = 0; i < threads; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  for (int i = 1; i < threads; ++i) pthread_create(&others[i], NULL, run, &comms[i]);
  run(&comms[0]);
  for (int i = 1; i < threads; ++i) pthread_join(others[i], NULL);
  for (int i = 0; i < threads; ++i) MPI_Comm_free(&comms[i]);
  after_its_window();

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
  return finish_test();
}
