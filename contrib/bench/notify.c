/* 2 ranks. A ping-pong that hands data over in each way that this MPI has. Prints the microseconds of one
 * hop, as the median of nine rounds.
 *
 *   send        MPI_Send and MPI_Recv
 *   flag        put, flush, and a flag by accumulate and flush
 *   put_send    put, flush, and an empty message
 *   notify      a notified put, of Transom or of Intel MPI */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum way { SEND, FLAG, PUT_SEND, NOTIFY, WAYS };
enum { ROUNDS = 9, MAX_BYTES = 4096, DATA = 128 };

static MPI_Win win;
static char* base;
static char buffer[MAX_BYTES];
static long sent[WAYS], received[WAYS];
static int (*put_notify)(const void*, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, int, MPI_Win);
static int (*get_value)(MPI_Win, int, MPI_Count*);

static void hand_over(enum way way, int bytes) {
  const int other = 1 - rank;
  buffer[0] = buffer[bytes - 1] = (char)++sent[way];
  if (way == SEND) return (void)MPI_Send(buffer, bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD);
  if (way == NOTIFY) {
    put_notify(buffer, bytes, MPI_BYTE, other, DATA, bytes, MPI_BYTE, 0, win);
    return (void)MPI_Win_flush_local(other, win);
  }
  MPI_Put(buffer, bytes, MPI_BYTE, other, DATA, bytes, MPI_BYTE, win);
  MPI_Win_flush(other, win);
  if (way == PUT_SEND) return (void)MPI_Send(NULL, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD);
  MPI_Accumulate(&sent[way], 1, MPI_LONG, other, 0, 1, MPI_LONG, MPI_REPLACE, win);
  MPI_Win_flush(other, win);
}

static void take(enum way way, int bytes) {
  const long count = ++received[way];
  MPI_Count value = 0;
  int any = 0;
  if (way == SEND || way == PUT_SEND)
    MPI_Recv(base + DATA, way == SEND ? bytes : 0, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  while (way == NOTIFY && value < count) get_value(win, 0, &value);
  /* Most MPIs serve their window only within a call such as this probe. */
  while (way == FLAG && *(volatile long*)base < count)
    MPI_Iprobe(0, 1, MPI_COMM_WORLD, &any, MPI_STATUS_IGNORE);
  if (way == FLAG || way == PUT_SEND) MPI_Win_sync(win);
  require(base[DATA] == (char)count && base[DATA + bytes - 1] == (char)count, "ping-pong");
}

static double time_round(enum way way, int bytes, int trips) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int trip = 0; trip < trips; ++trip) {
    if (rank == 0) hand_over(way, bytes);
    take(way, bytes);
    if (rank == 1) hand_over(way, bytes);
  }
  return 1e6 * (MPI_Wtime() - start) / trips / 2;
}

int main(int argc, char** argv) {
  const char* const names[] = {"send", "flag", "put_send", "notify"};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(DATA + MAX_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  memset(base, 0, DATA);
  print_engine(win);
  int (*set_num)(MPI_Win, MPI_Info, int) = dlsym(RTLD_DEFAULT, "MPIX_Win_set_num_notify");
  int (*create)(MPI_Win, int) = dlsym(RTLD_DEFAULT, "MPIX_Win_create_notify");
  put_notify = dlsym(RTLD_DEFAULT, "MPIX_Put_notify");
  get_value = dlsym(RTLD_DEFAULT, set_num != NULL ? "MPIX_Win_get_notify_value" : "MPIX_Win_get_notify");
  if (put_notify != NULL) set_num != NULL ? set_num(win, MPI_INFO_NULL, 1) : create(win, 1);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  for (int bytes = 8; bytes <= MAX_BYTES; bytes *= 8) {
    for (enum way way = SEND; way < (put_notify != NULL ? WAYS : NOTIFY); ++way) {
      double times[ROUNDS];
      for (int round = 0; round < ROUNDS; ++round) times[round] = time_round(way, bytes, 500);
      qsort(times, ROUNDS, sizeof *times, ascending);
      if (rank == 0) printf("%s_%d=%.4g\n", names[way], bytes, times[ROUNDS / 2]);
    }
  }
  MPI_Win_unlock_all(win);
  if (set_num == NULL && create != NULL) ((int (*)(MPI_Win))dlsym(RTLD_DEFAULT, "MPIX_Win_free_notify"))(win);
  MPI_Win_free(&win);
  return MPI_Finalize();
}
