/* 2 ranks. A datatype costs memory for its description, not for its counts, however it is nested. Each
 * is then used for a put, a get and an accumulate, and the host's own packing says what they must do. */
#include <malloc.h>

#include "test.h"

enum { ITEMS = 120000, ITEM_INTS = 6, INTS = ITEMS * ITEM_INTS, BYTES = INTS * sizeof(int) };
enum { ALLOWED_BYTES = 64 << 10 };

static struct window on;
static int *mine, *found, *expected, *packed;

static long heap_bytes(void) {
  const struct mallinfo2 heap = mallinfo2();
  return (long)(heap.uordblks + heap.hblkhd);
}

static void fill(int* ints, int owner) {
  for (int i = 0; i < INTS; i++) ints[i] = 2 * i + owner;
}

/* Sets `expected` to the ints of `base`, with those of `other` wherever the datatype has any. */
static void overlay(MPI_Datatype type, int base, int other) {
  int position = 0;
  fill(expected, other);
  MPI_Pack(expected, 1, type, packed, BYTES, &position, MPI_COMM_SELF);
  fill(expected, base);
  position = 0;
  MPI_Unpack(packed, BYTES, &position, expected, 1, type, MPI_COMM_SELF);
}

/* Frees the datatype. */
static void try_type(const char* name, MPI_Datatype type) {
  const int peer = 1 - rank;
  const int failed_before = failures;
  int bytes = 0;
  MPI_Type_commit(&type);
  MPI_Type_size(type, &bytes);
  overlay(type, rank, peer);
  fill(on.base, rank);
  fill(found, rank);

  /* On this rank's own memory, so that no buffer for traffic is counted. */
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, on.win);
  const long before = heap_bytes();
  MPI_Put(mine, 1, type, rank, 0, 1, type, on.win);
  CHECK(heap_bytes() - before < ALLOWED_BYTES);
  MPI_Win_unlock(rank, on.win);

  MPI_Win_fence(0, on.win);
  MPI_Get(found, 1, type, peer, 0, 1, type, on.win);
  MPI_Win_fence(0, on.win);
  CHECK(memcmp(found, expected, BYTES) == 0);
  MPI_Put(mine, 1, type, peer, 0, 1, type, on.win);
  MPI_Win_fence(0, on.win);
  CHECK(memcmp(on.base, expected, BYTES) == 0);
  MPI_Win_fence(0, on.win);

  /* The peer has this rank's ints there now. With its own added, each is four times its index, and one. */
  fill(found, rank);
  MPI_Get_accumulate(packed, bytes / (int)sizeof(int), MPI_INT, found, 1, type, peer, 0, 1, type, MPI_SUM,
                     on.win);
  MPI_Type_free(&type);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win);
  for (int i = 0; i < INTS; i++) expected[i] = expected[i] == mine[i] ? mine[i] : 4 * i + 1;
  CHECK(memcmp(on.base, expected, BYTES) == 0 && memcmp(found, mine, BYTES) == 0);
  if (failures != failed_before) fprintf(stderr, "  for the %s\n", name);
}

/* Two fields of different lengths, in ITEM_INTS ints. */
static MPI_Datatype make_item(int second_ints) {
  MPI_Datatype fields = MPI_DATATYPE_NULL;
  MPI_Datatype item = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, (int[]){1, second_ints}, (MPI_Aint[]){0, 2 * sizeof(int)},
                         (MPI_Datatype[]){MPI_INT, MPI_INT}, &fields);
  MPI_Type_create_resized(fields, 0, ITEM_INTS * sizeof(int), &item);
  MPI_Type_free(&fields);
  return item;
}

static void try_constructors(MPI_Datatype item) {
  const MPI_Aint extent = ITEM_INTS * sizeof(int);
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(ITEMS, item, &type);
  try_type("array", type);
  MPI_Type_indexed(3, (int[]){30000, 1, 20000}, (int[]){60000, 50000, 7}, item, &type);
  try_type("indexed type", type);

  MPI_Type_vector(10, 5, 6, item, &inner);
  MPI_Type_create_hvector(ITEMS / 200, 3, 200 * extent, inner, &type);
  try_type("vector of vectors", type);
  MPI_Type_create_struct(3, (int[]){900, 5, 1000}, (MPI_Aint[]){60000 * extent, 59990 * extent, 0},
                         (MPI_Datatype[]){inner, MPI_INT, inner}, &type);
  try_type("struct of vectors", type);
  MPI_Type_free(&inner);

  MPI_Type_create_subarray(3, (int[]){40, 50, 60}, (int[]){37, 45, 31}, (int[]){2, 5, 7}, MPI_ORDER_C, item,
                           &type);
  try_type("subarray", type);
  const int cyclic[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC};
  MPI_Type_create_darray(4, 3, 2, (int[]){299, 398}, cyclic, (int[]){7, 5}, (int[]){2, 2}, MPI_ORDER_FORTRAN,
                         item, &type);
  try_type("darray", type);
}

/* Its rows are runs that do not continue each other. */
static void try_thin_subarray(void) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_subarray(3, (int[]){INTS / 12, 3, 4}, (int[]){INTS / 12, 2, 2}, (int[]){0, 1, 1},
                           MPI_ORDER_C, MPI_INT, &type);
  try_type("thin subarray", type);
}

/* Open MPI unrolls such a datatype itself, and hands out a new copy of each part. */
static void try_doubling(MPI_Datatype item) {
#ifndef OPEN_MPI
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_dup(item, &type);
  for (MPI_Aint items = 1; items < 8192; items *= 2) {
    MPI_Datatype half = type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){items * ITEM_INTS * (MPI_Aint)sizeof(int), 0},
                           (MPI_Datatype[]){half, half}, &type);
    MPI_Type_free(&half);
  }
  try_type("struct that names its part twice", type);
#else
  (void)item;
#endif
}

/* Its use inside another has not made up for that. */
static void try_uncommitted(MPI_Datatype item) {
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, on.win);
  CHECK(class_of(MPI_Put(mine, 1, item, rank, 0, 1, item, on.win)) == MPI_ERR_TYPE);
  MPI_Win_unlock(rank, on.win);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  int** buffers[] = {&mine, &found, &expected, &packed};
  for (int i = 0; i < 4; i++) *buffers[i] = malloc(BYTES);
  fill(mine, rank);
  for (int flavor = CREATE; flavor <= ALLOCATE; flavor++) {
    on = open_window(flavor, BYTES);
    /* The longer field ends where the next item starts. */
    for (int second_ints = 3; second_ints <= 4; second_ints++) {
      MPI_Datatype item = make_item(second_ints);
      try_constructors(item);
      try_doubling(item);
      try_uncommitted(item);
      MPI_Type_free(&item);
    }
    try_thin_subarray();
    close_window(&on);
  }
  for (int i = 0; i < 4; i++) free(*buffers[i]);
  return finish_test();
}
