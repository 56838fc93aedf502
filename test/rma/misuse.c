/* 2 ranks. Misuse reaches the window's handler with the standard's class, changes no memory, and
 * leaves the window usable. */
#include "test.h"

#ifdef MPI_ABI_VERSION
typedef int MPI_Fint;
#define MPI_Win_c2f MPI_Win_toint
#define MPI_Win_f2c MPI_Win_fromint
#endif

enum { WORDS = 1 << 15, PEER = 1 };

static int raised;
static long junk[2 * WORDS];
static struct window on;

static void note(MPI_Win* win, int* code, ...) {
  (void)win;
  raised = class_of(*code);
}

static int refused(int code, int wanted) {
  const int seen = raised;
  raised = MPI_SUCCESS;
  if (class_of(code) != wanted)
    fprintf(stderr, "flavor %d: class %d, not %d\n", on.flavor, class_of(code), wanted);
  return class_of(code) == wanted && seen == wanted;
}

static int put(int to, MPI_Aint word, int words) {
  return MPI_Put(junk, words, MPI_LONG, to, on.at[to == 0 ? 0 : PEER] + word * (MPI_Aint)sizeof(long), words,
                 MPI_LONG, on.win);
}

static void add_ints(void* in, void* out, int* count, MPI_Datatype* type) {
  (void)in, (void)out, (void)count, (void)type;
}

static void wrong_epochs(void) {
  int flag = 0;
  CHECK(refused(put(PEER, 0, 1), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_unlock(PEER, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_unlock_all(on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_flush(PEER, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_flush_local_all(on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_complete(on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_wait(on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_test(on.win, &flag), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_lock(-7, PEER, 0, on.win), MPI_ERR_LOCKTYPE));
  CHECK(refused(MPI_Win_lock(MPI_LOCK_SHARED, PEER, MPI_MODE_NOPUT, on.win), MPI_ERR_ASSERT));

  MPI_Win_lock(MPI_LOCK_SHARED, PEER, 0, on.win);
  const MPI_Fint fortran_handle = MPI_Win_c2f(on.win);
  CHECK(refused(put(0, 0, 1), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_lock(MPI_LOCK_SHARED, PEER, 0, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_lock_all(0, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_fence(0, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_start(MPI_GROUP_EMPTY, 0, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_flush(ranks, on.win), MPI_ERR_RANK));
  CHECK(refused(MPI_Win_free(&on.win), MPI_ERR_RMA_SYNC));
  CHECK(MPI_Win_unlock(PEER, on.win) == MPI_SUCCESS);
  CHECK(MPI_Win_f2c(fortran_handle) == on.win && MPI_Win_c2f(on.win) == fortran_handle &&
        served_by_transom(on.win));

  MPI_Win_post(MPI_GROUP_EMPTY, 0, on.win);
  MPI_Win_start(MPI_GROUP_EMPTY, 0, on.win);
  CHECK(refused(put(PEER, 0, 1), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_post(MPI_GROUP_EMPTY, 0, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Win_lock(MPI_LOCK_SHARED, PEER, 0, on.win), MPI_ERR_RMA_SYNC));
  CHECK(MPI_Win_complete(on.win) == MPI_SUCCESS);
  CHECK(refused(MPI_Win_free(&on.win), MPI_ERR_RMA_SYNC));
  CHECK(MPI_Win_wait(on.win) == MPI_SUCCESS);
}

static void wrong_arguments(void) {
  const MPI_Aint at = on.at[PEER];
  MPI_Datatype pair = MPI_DATATYPE_NULL;
  MPI_Op own = MPI_OP_NULL;
  MPI_Type_contiguous(2, MPI_LONG, &pair);
  MPI_Op_create(add_ints, 1, &own);
  MPI_Win_lock_all(0, on.win);
  CHECK(refused(put(ranks, 0, 1), MPI_ERR_RANK));
  CHECK(refused(put(PEER, 0, -1), MPI_ERR_COUNT));
  CHECK(refused(MPI_Win_unlock(PEER, on.win), MPI_ERR_RMA_SYNC));
  CHECK(refused(MPI_Put(NULL, 1, MPI_LONG, PEER, at, 1, MPI_LONG, on.win), MPI_ERR_BUFFER));
  CHECK(refused(MPI_Put(junk, 1, MPI_DATATYPE_NULL, PEER, at, 1, MPI_LONG, on.win), MPI_ERR_TYPE));
  CHECK(refused(MPI_Put(junk, 2, MPI_LONG, PEER, at, 1, pair, on.win), MPI_ERR_TYPE)); /* Not committed. */
  CHECK(refused(MPI_Put(junk, 1, (MPI_Datatype)0, PEER, at, 1, MPI_LONG, on.win), MPI_ERR_TYPE));
  MPI_Type_commit(&pair);
  CHECK(refused(MPI_Put(junk, 3, MPI_LONG, PEER, at, 1, pair, on.win), MPI_ERR_TRUNCATE));
  CHECK(refused(MPI_Get(junk, 1, MPI_LONG, PEER, at, 1, pair, on.win), MPI_ERR_TRUNCATE));
  CHECK(refused(MPI_Accumulate(junk, 1, MPI_DOUBLE, PEER, at, 1, MPI_DOUBLE, MPI_BXOR, on.win), MPI_ERR_OP));
  CHECK(refused(MPI_Accumulate(junk, 1, MPI_LONG, PEER, at, 1, MPI_LONG, MPI_NO_OP, on.win), MPI_ERR_OP));
  CHECK(refused(MPI_Accumulate(junk, 1, MPI_LONG, PEER, at, 1, MPI_LONG, own, on.win), MPI_ERR_OP));
  CHECK(
      refused(MPI_Accumulate(junk, 1, MPI_DOUBLE, PEER, at, 1, MPI_LONG, MPI_REPLACE, on.win), MPI_ERR_TYPE));
  CHECK(refused(MPI_Fetch_and_op(junk, junk + 2, MPI_LONG, PEER, at, MPI_MAXLOC, on.win), MPI_ERR_OP));
  CHECK(refused(MPI_Fetch_and_op(junk, junk + 2, pair, PEER, at, MPI_SUM, on.win), MPI_ERR_TYPE));
  CHECK(refused(MPI_Compare_and_swap(junk, junk + 1, junk + 2, MPI_DOUBLE, PEER, at, on.win), MPI_ERR_TYPE));
  if (on.flavor == DYNAMIC) {
    CHECK(refused(MPI_Win_attach(on.win, (char*)on.base + 8, 8), MPI_ERR_RMA_ATTACH));
    CHECK(refused(MPI_Win_detach(on.win, junk), MPI_ERR_RMA_ATTACH));
  } else {
    CHECK(refused(put(PEER, -1, 1), MPI_ERR_DISP));
    CHECK(refused(MPI_Win_attach(on.win, junk, 8), MPI_ERR_RMA_FLAVOR));
  }
  CHECK(MPI_Win_unlock_all(on.win) == MPI_SUCCESS);
  MPI_Op_free(&own);
  MPI_Type_free(&pair);
}

/* Only a dynamic window's target knows its ranges, so there the unlock may be what reports. */
static int out_of_range(int to, int code) {
  const int closed = MPI_Win_unlock(to, on.win);
  const int once = code == MPI_SUCCESS ? on.flavor == DYNAMIC : closed == MPI_SUCCESS;
  return once && refused(code != MPI_SUCCESS ? code : closed, MPI_ERR_RMA_RANGE) &&
         MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, on.win) == MPI_SUCCESS;
}

static void wrong_ranges(int to) {
  const MPI_Aint at = on.at[to];
  MPI_Datatype downwards = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, -1, MPI_LONG, &downwards);
  MPI_Type_commit(&downwards);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, on.win);
  CHECK(out_of_range(to, put(to, WORDS, 1)));
  CHECK(out_of_range(to, put(to, WORDS - 1, 2)));
  CHECK(out_of_range(to, put(to, 0, WORDS + 1)));
  CHECK(out_of_range(to, put(to, (MPI_Aint)1 << 40, 1)));
  CHECK(out_of_range(to, MPI_Put(junk, 1, MPI_LONG, to, 0x7ffffffffffffffc, 1, MPI_LONG, on.win)));
  CHECK(out_of_range(to, MPI_Put(junk, 2, MPI_LONG, to, at, 1, downwards, on.win)));
  CHECK(out_of_range(to, MPI_Get(junk, 2, MPI_LONG, to, at, 1, downwards, on.win)));
  CHECK(out_of_range(
      to, MPI_Accumulate(junk, WORDS + 1, MPI_LONG, to, at, WORDS + 1, MPI_LONG, MPI_SUM, on.win)));
  CHECK(out_of_range(to, MPI_Get(junk, WORDS + 1, MPI_LONG, to, at, WORDS + 1, MPI_LONG, on.win)));
  /* What it would update lies within the window, but not all that it would read. */
  CHECK(out_of_range(to, MPI_Get_accumulate(junk, 1, MPI_LONG, junk + 1, 2, MPI_LONG, to,
                                            at + (WORDS - 1) * sizeof(long), 2, MPI_LONG, MPI_SUM, on.win)));
  CHECK(holds_only((char*)junk, sizeof junk, (char)0xff));
  MPI_Win_unlock(to, on.win);
  MPI_Type_free(&downwards);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(note, &handler);
  for (int flavor = 0, all = flavors(); flavor < all; ++flavor) {
    memset(junk, 0xff, sizeof junk);
    on = open_window(flavor, WORDS * sizeof(long));
    MPI_Win_set_errhandler(on.win, handler);
    if (rank == 0) {
      wrong_epochs();
      wrong_arguments();
      wrong_ranges(PEER);
      wrong_ranges(0);
    }
    MPI_Win_fence(0, on.win);
    /* A refused operation opens no epoch. */
    CHECK(refused(put(rank, WORDS, 1), MPI_ERR_RMA_RANGE));
    CHECK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, on.win) == MPI_SUCCESS &&
          MPI_Win_unlock(rank, on.win) == MPI_SUCCESS);
    MPI_Win_fence(0, on.win);
    if (rank == 0) {
      CHECK(put(PEER, 1, 1) == MPI_SUCCESS);
      CHECK(refused(MPI_Win_lock(MPI_LOCK_SHARED, PEER, 0, on.win), MPI_ERR_RMA_SYNC));
    }
    CHECK(MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win) == MPI_SUCCESS);
    CHECK(refused(put(PEER, 0, 1), MPI_ERR_RMA_SYNC));
    int changed = 0;
    for (int i = 0; i < WORDS; ++i) changed += ((long*)on.base)[i] != (rank == PEER && i == 1 ? -1 : 0);
    CHECK(changed == 0);
    close_window(&on);
  }
  MPI_Errhandler_free(&handler);
  return finish_test();
}
