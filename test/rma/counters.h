/* Transom's counters, through MPI_T. The test driver turns them on. */
#ifndef TRANSOM_TEST_COUNTERS_H
#define TRANSOM_TEST_COUNTERS_H

#include "test.h"

struct counter {
  MPI_T_pvar_session session;
  MPI_T_pvar_handle handle;
  unsigned long long start;
};

/* What has been counted since `start_counter` or `reset_counter`. */
static inline long counted(struct counter counter) {
  unsigned long long value = 0;
  CHECK(MPI_T_pvar_read(counter.session, counter.handle, &value) == MPI_SUCCESS);
  return (long)(value - counter.start);
}

static inline void reset_counter(struct counter* counter) { counter->start += counted(*counter); }

static inline struct counter start_counter(const char* variable) {
  struct counter counter = {MPI_T_PVAR_SESSION_NULL, MPI_T_PVAR_HANDLE_NULL, 0};
  int level = 0;
  int index = 0;
  int count = 0;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  MPI_T_pvar_session_create(&counter.session);
  CHECK(MPI_T_pvar_get_index(variable, MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS &&
        MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &count) == MPI_SUCCESS);
  reset_counter(&counter);
  return counter;
}

/* MPICH 4.0 crashes if a counter starts after all have stopped. */
static inline void stop_counter(struct counter* counter) {
  MPI_T_pvar_session_free(&counter->session);
  MPI_T_finalize();
}

#endif
