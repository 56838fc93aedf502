/* 2 ranks. A target that waits in the host serves requests from there. The progress threads are held at their
 * start, so otherwise the origin would time out. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>

#include "test.h"

enum { ORIGIN, TARGET, ROUNDS = 50 };

typedef void* thread_body(void*);
typedef int create_thread(pthread_t*, const pthread_attr_t*, thread_body*, void*);

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static thread_body* standard_body;
static int holding, held;

static void* pass_gate(void* argument) {
  pthread_rwlock_rdlock(&gate);
  pthread_rwlock_unlock(&gate);
  return standard_body(argument);
}

/* Transom's threads are told by the module that their routine is in. */
int pthread_create(pthread_t* thread, const pthread_attr_t* attr, thread_body* routine, void* arg) {
  create_thread* next = (create_thread*)dlsym(RTLD_NEXT, "pthread_create");
  Dl_info owner;
  if (holding && dladdr((void*)routine, &owner) &&
      strstr(owner.dli_fname, COMPONENT ? "/mca_osc_transom.so" : "/interposer-") != NULL) {
    if (held++ == 0) standard_body = routine;
    routine = pass_gate;
  }
  return next(thread, attr, routine, arg);
}

static void count(MPI_Win win, long from) {
  const long one = 1;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, win);
  for (long i = from; i < from + ROUNDS; ++i) {
    long old = -1;
    MPI_Fetch_and_op(&one, &old, MPI_LONG, TARGET, 0, MPI_SUM, win);
    MPI_Win_flush(TARGET, win);
    CHECK(old == i);
  }
  MPI_Win_unlock(TARGET, win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  pthread_rwlock_wrlock(&gate);
  holding = 1;
  struct window on = open_window(CREATE, sizeof(long));
  holding = 0;
  CHECK(held > 0);

  if (rank == ORIGIN) count(on.win, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == ORIGIN) {
    pause_ms(50); /* The target polls seldom by now. */
    count(on.win, ROUNDS);
    MPI_Send(NULL, 0, MPI_BYTE, TARGET, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(NULL, 0, MPI_BYTE, ORIGIN, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  pthread_rwlock_unlock(&gate);
  close_window(&on);
  return finish_test();
}
