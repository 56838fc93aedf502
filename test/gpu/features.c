/* 2 ranks, with a vendor's driver or its stand-in. What is special about GPU memory; the model has the rest.
 */
#include "../rma/test.h"
#include "stand_in/hooks.h"

enum { ORIGIN, TARGET, WORDS = 1 << 17 };

static long word_at(const long* device) {
  long word = 0;
  copy_kind(DEVICE, &word, device, sizeof word);
  return word;
}

/* Frees `info`, which may be null. */
static int allocate_with(MPI_Info info, const char* key, const char* value, MPI_Aint bytes, MPI_Win* win) {
  void* base = NULL;
  if (info == MPI_INFO_NULL) MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  const int code = MPI_Win_allocate(bytes, 1, info, MPI_COMM_WORLD, &base, win);
  MPI_Info_free(&info);
  return code;
}

static const char* value_of(MPI_Win win, const char* key) {
  static char value[64];
  value[0] = '\0';
  int found = 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, key, sizeof value - 1, value, &found);
  MPI_Info_free(&info);
  return value;
}

static int reports(MPI_Win win, const char* key, const char* expected) {
  return strcmp(value_of(win, key), expected) == 0;
}

static void exchange_on_host(const struct window* on, long value) {
  MPI_Win_fence(0, on->win);
  MPI_Put(&value, 1, MPI_LONG, 1 - rank, 0, 1, MPI_LONG, on->win);
  MPI_Win_fence(0, on->win);
  CHECK(*(long*)on->base == value);
}

/* Transom neither loads the driver nor starts it, and notices both when the program does. */
static void driver_comes_late(void) {
  const struct gpu_vendor* late = wanted_vendor(rank);
  const void* loaded_by_host = dlopen(late->library, RTLD_LAZY | RTLD_NOLOAD);
  const int started_by_host = loaded_by_host != NULL && late->in_use();
  struct window on = open_window(ALLOCATE, sizeof(long));
  exchange_on_host(&on, 1);
  CHECK(dlopen(late->library, RTLD_LAZY | RTLD_NOLOAD) == loaded_by_host);

  CHECK(dlopen(late->library, RTLD_LAZY) != NULL);
  exchange_on_host(&on, 2);
  if (late->enter != NULL) late->start(); /* With no context yet. */
  exchange_on_host(&on, 3);
  MPI_Win refused = MPI_WIN_NULL;
  if (!started_by_host)
    CHECK(allocate_with(MPI_INFO_NULL, "transom_memory_kind", late->kinds[DEVICE], 8, &refused) !=
          MPI_SUCCESS);
  CHECK(late->in_use() == started_by_host);

  enter_gpu(rank);
  const long four = 4;
  long* device = allocate_kind(DEVICE, sizeof four);
  vendor->copy(gpu_ordinal, device, &four, sizeof four, 0); /* It may still be under way. */
  MPI_Win_fence(0, on.win);
  MPI_Put(device, 1, MPI_LONG, 1 - rank, 0, 1, MPI_LONG, on.win);
  MPI_Win_fence(0, on.win);
  CHECK(*(long*)on.base == four);
  free_kind(DEVICE, device);
  close_window(&on);
}

static void info_keys(void) {
  MPI_Win win = MPI_WIN_NULL;
  const char* device = vendor->kinds[DEVICE];
  char name[16];
  snprintf(name, sizeof name, "%.*s", (int)strcspn(device, ":"), device);
  CHECK(allocate_with(MPI_INFO_NULL, "transom_memory_kind", rank == 0 ? "gpu" : "system", 8, &win) !=
        MPI_SUCCESS);
  CHECK(allocate_with(info_for_kind(DEVICE), "transom_memory_kind", device, (MPI_Aint)1 << 44, &win) !=
        MPI_SUCCESS);
  CHECK(allocate_with(info_for_kind(DEVICE), "transom_gpu", "first", 8, &win) != MPI_SUCCESS);
  CHECK(allocate_with(info_for_kind(DEVICE), "transom_gpu", "99", 8, &win) != MPI_SUCCESS);
  /* A thread's context, or the lack of a choice, names the GPU too. */
  const int unnamed = allocate_with(MPI_INFO_NULL, "transom_memory_kind", device, rank == 0 ? 8 : 0, &win);
  if (rank == 0) CHECK((unnamed == MPI_SUCCESS) == (vendor->enter != NULL || vendor->start() == 1));
  if (unnamed == MPI_SUCCESS) MPI_Win_free(&win);

  for (int kind = SYSTEM; kind < KINDS; ++kind) {
    CHECK(allocate_with(info_for_kind(kind), "no_locks", "true", 8, &win) == MPI_SUCCESS);
    CHECK(reports(win, "transom_memory_kind", vendor->kinds[kind]));
    const char* supported = value_of(win, "mpi_memory_alloc_kinds");
    CHECK(strstr(supported, "mpi,system,") == supported && strstr(supported, name) != NULL);
    MPI_Win_free(&win);
  }
  const char* promises[][2] = {{device, device}, {name, name}, {"system", "system"}, {"system,opencl", ""}};
  for (int i = 0; i < 4; ++i) {
    CHECK(allocate_with(MPI_INFO_NULL, "mpi_assert_memory_alloc_kinds", promises[i][0], 8, &win) ==
          MPI_SUCCESS);
    CHECK(reports(win, "mpi_assert_memory_alloc_kinds", promises[i][1]));
    MPI_Win_free(&win);
  }
}

/* The target's kernel runs until the origin's last operation has arrived, and the next kernel sees them all.
 */
static void kernel_runs_at_target(int flavor) {
  static long data[WORDS];
  const int real = STAND_IN(await_word) == NULL;
  void (*await_word)(const long*) = real ? vendor->await_word : STAND_IN(await_word);
  void (*copy_word)(long*, const long*) = real ? vendor->copy_word : STAND_IN(copy_word);
  if (await_word == NULL) return;
  struct window on = open_window_of_kind(flavor, (WORDS + 2) * sizeof(long), DEVICE);
  long* memory = on.base;
  const MPI_Aint at = on.at[TARGET];
  const long one = 1;
  long old = -1;
  MPI_Win_lock_all(0, on.win);
  if (rank == TARGET) await_word(&memory[WORDS]);
  MPI_Barrier(MPI_COMM_WORLD);

  if (rank == TARGET) {
    /* Its own first operation does not wait for the kernel either. */
    MPI_Get(&old, 1, MPI_LONG, TARGET, at + sizeof data + sizeof one, 1, MPI_LONG, on.win);
    MPI_Win_flush(TARGET, on.win);
    MPI_Send(NULL, 0, MPI_BYTE, ORIGIN, 0, MPI_COMM_WORLD);
    copy_word(&memory[WORDS + 1], &memory[WORDS - 1]);
    CHECK(word_at(&memory[WORDS + 1]) == 2L * WORDS);
  } else {
    MPI_Recv(NULL, 0, MPI_BYTE, TARGET, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < WORDS; ++i) data[i] = i + 1;
    MPI_Put(data, WORDS, MPI_LONG, TARGET, at, WORDS, MPI_LONG, on.win);
    MPI_Win_flush(TARGET, on.win);
    MPI_Accumulate(data, WORDS, MPI_LONG, TARGET, at, WORDS, MPI_LONG, MPI_SUM, on.win);
    MPI_Win_flush(TARGET, on.win);
    MPI_Get(data, WORDS, MPI_LONG, TARGET, at, WORDS, MPI_LONG, on.win);
    MPI_Win_flush(TARGET, on.win);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, TARGET, at + sizeof data, MPI_SUM, on.win);
    MPI_Win_flush(TARGET, on.win);
    CHECK(old == 0 && data[0] == 2 && data[WORDS - 1] == 2L * WORDS);
  }
  MPI_Win_unlock_all(on.win);
  close_window(&on);
}

/* Block `i` of a buffer is of kind `i % KINDS`, on GPU `i / KINDS`. */
enum { MOST_BLOCKS = 6 * KINDS };

static void copy_block(int i, void* to, const void* from) {
  enter_gpu(i / KINDS);
  copy_kind(i % KINDS, to, from, sizeof(long));
  leave_gpu();
}

/* Returns a datatype of the blocks' absolute addresses at that rank. */
static MPI_Datatype make_blocks(long** blocks, int count, long first_value, int at_rank) {
  MPI_Aint addresses[2][MOST_BLOCKS];
  for (int i = 0; i < count; ++i) {
    const long value = first_value != 0 ? first_value + i : 0;
    enter_gpu(i / KINDS);
    blocks[i] = allocate_kind(i % KINDS, sizeof value);
    leave_gpu();
    copy_block(i, blocks[i], &value);
    MPI_Get_address(blocks[i], &addresses[rank][i]);
  }
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, addresses, MOST_BLOCKS, MPI_AINT, MPI_COMM_WORLD);
  MPI_Datatype all = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(count, 1, addresses[at_rank], MPI_LONG, &all);
  MPI_Type_commit(&all);
  return all;
}

static void check_and_free_blocks(long** blocks, int count) {
  for (int i = 0; i < count; ++i) {
    long value = 0;
    copy_block(i, &value, blocks[i]);
    CHECK(value == 2L * (10 + i));
    enter_gpu(i / KINDS);
    free_kind(i % KINDS, blocks[i]);
    leave_gpu();
  }
}

/* A datatype of absolute addresses may have blocks in every kind of memory, on every GPU. So may the
 * target's, in a dynamic window. */
static void mixed_buffer(int flavor) {
  const int peer = 1 - rank;
  const int count = 2 * vendors_wanted() * KINDS;
  const struct gpu_vendor* own_vendor = vendor;
  const int own_ordinal = gpu_ordinal;
  struct window on = open_window_of_kind(flavor, count * sizeof(long), DEVICE);
  long* blocks[MOST_BLOCKS];
  long* attached[MOST_BLOCKS];
  MPI_Datatype here = make_blocks(blocks, count, 10, rank);
  MPI_Datatype there = MPI_DATATYPE_NULL;
  if (flavor == DYNAMIC) {
    there = make_blocks(attached, count, 0, peer);
    for (int i = 0; i < count; ++i) MPI_Win_attach(on.win, attached[i], sizeof(long));
  } else {
    MPI_Type_contiguous(count, MPI_LONG, &there);
    MPI_Type_commit(&there);
  }

  MPI_Win_fence(0, on.win);
  MPI_Put(MPI_BOTTOM, 1, here, peer, 0, 1, there, on.win);
  MPI_Win_fence(0, on.win);
  MPI_Accumulate(MPI_BOTTOM, 1, here, peer, 0, 1, there, MPI_SUM, on.win);
  MPI_Win_fence(0, on.win);
  MPI_Get(MPI_BOTTOM, 1, here, peer, 0, 1, there, on.win);
  MPI_Win_fence(0, on.win);
  check_and_free_blocks(blocks, count);
  if (flavor == DYNAMIC) {
    for (int i = 0; i < count; ++i) MPI_Win_detach(on.win, attached[i]);
    check_and_free_blocks(attached, count);
  }
  MPI_Type_free(&here);
  MPI_Type_free(&there);
  vendor = own_vendor, gpu_ordinal = own_ordinal;
  close_window(&on);
}

/* A GPU's failure, at either end, is the origin's error, and the window goes on working. */
static void copies_fail(void (*fail_copies)(int), int failing_rank) {
  struct window on = open_window_of_kind(CREATE, sizeof(long), DEVICE);
  const long one = 1;
  long* operand = allocate_kind(DEVICE, sizeof one);
  copy_kind(DEVICE, operand, &one, sizeof one);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  for (int fails = 1; fails >= 0; --fails) {
    fail_copies(fails && rank == failing_rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ORIGIN) {
      MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, on.win);
      const int issued = MPI_Accumulate(operand, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, MPI_SUM, on.win);
      const int unlocked = MPI_Win_unlock(TARGET, on.win);
      CHECK(class_of(failing_rank == ORIGIN ? issued : unlocked) == (fails ? MPI_ERR_OTHER : MPI_SUCCESS));
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  CHECK(rank != TARGET || word_at(on.base) == 1);
  free_kind(DEVICE, operand);
  close_window(&on);
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "--ptx") == 0)
    return fputs(required_symbol("libtest_gpus.so", "test_cuda_kernels"), stdout) < 0;
  if (argc > 1 && strcmp(argv[1], "--count") == 0) return printf("%d\n", wanted_vendor(0)->start()) < 0;
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  driver_comes_late();
  info_keys();
  for (int flavor = CREATE; flavor < SHARED; ++flavor) {
    kernel_runs_at_target(flavor);
    mixed_buffer(flavor);
  }
  void (*fail_copies)(int) = STAND_IN(fail_copies);
  for (int failing_rank = 0; fail_copies != NULL && failing_rank < 2; ++failing_rank)
    copies_fail(fail_copies, failing_rank);
  return finish_test();
}
