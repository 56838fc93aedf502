/* Attributes, names, groups, info and MPI_Win_shared_query, on every flavor. */
#include "test.h"

enum { BYTES = 4000 };

static int deleted;

static int has_hint(MPI_Win win, const char* key, const char* wanted) {
  char value[64];
  int found = 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win_get_info(win, &info);
  MPI_Info_get(info, key, sizeof value - 1, value, &found);
  MPI_Info_free(&info);
  return wanted == NULL ? !found : found && strcmp(value, wanted) == 0;
}

static void* attribute(MPI_Win win, int keyval) {
  void* value = NULL;
  int found = 0;
  MPI_Win_get_attr(win, keyval, &value, &found);
  CHECK(found);
  return value;
}

static int note_deletion(MPI_Win win, int keyval, void* value, void* state) {
  (void)keyval, (void)state;
  deleted += value == &deleted;
  int size = 0;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Win_get_group(win, &group);
  MPI_Group_size(group, &size);
  MPI_Group_free(&group);
  CHECK(size == ranks);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  CHECK(class_of(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win)) == MPI_ERR_RMA_SYNC);
  return MPI_SUCCESS;
}

static void check_attributes(const struct window* on) {
  const int names[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC,
                       MPI_WIN_FLAVOR_SHARED};
  CHECK(attribute(on->win, MPI_WIN_BASE) == (on->flavor == DYNAMIC ? MPI_BOTTOM : on->base));
  CHECK(*(MPI_Aint*)attribute(on->win, MPI_WIN_SIZE) == (on->flavor == DYNAMIC ? 0 : BYTES + rank));
  CHECK(*(int*)attribute(on->win, MPI_WIN_DISP_UNIT) == 1);
  CHECK(*(int*)attribute(on->win, MPI_WIN_CREATE_FLAVOR) == names[on->flavor]);
  CHECK(*(int*)attribute(on->win, MPI_WIN_MODEL) == MPI_WIN_UNIFIED);

  char name[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Win_set_name(on->win, "a name");
  MPI_Win_get_name(on->win, name, &length);
  CHECK(strcmp(name, "a name") == 0);

  int likeness = MPI_UNEQUAL;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Win_get_group(on->win, &group);
  MPI_Group_compare(world, group, &likeness);
  CHECK(likeness == MPI_IDENT);
  MPI_Group_free(&world);
  MPI_Group_free(&group);
}

static void check_hints(MPI_Win win) {
  CHECK(has_hint(win, "no_locks", "false") && has_hint(win, "accumulate_ordering", "rar,raw,war,waw"));
  CHECK(has_hint(win, "accumulate_ops", "same_op_no_op") && has_hint(win, "mpi_accumulate_granularity", "0"));
  CHECK(has_hint(win, "same_size", "false") && has_hint(win, "same_disp_unit", "false"));
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "accumulate_ordering", "raw,waw");
  MPI_Info_set(info, "accumulate_ops", "nonsense");
  MPI_Info_set(info, "alloc_shared_noncontig", "true");
  MPI_Info_set(info, "transom_provider", "forged");
  MPI_Info_set(info, "unheard_of", "1");
  struct window other = open_window(CREATE, 1);
  MPI_Win_set_info(win, info);
  CHECK(has_hint(other.win, "accumulate_ordering", "rar,raw,war,waw"));
  close_window(&other);
  MPI_Info_free(&info);
  CHECK(has_hint(win, "accumulate_ordering", "raw,waw"));
  if (COMPONENT) return; /* Open MPI 4 repeats whatever was set, not what its component took. */
  CHECK(has_hint(win, "accumulate_ops", "same_op_no_op") && has_hint(win, "alloc_shared_noncontig", "false"));
  CHECK(has_hint(win, "unheard_of", NULL) && !has_hint(win, "transom_provider", "forged"));
}

static void check_shared_query(const struct window* on) {
  const int mark = 100 + rank;
  memcpy(on->base, &mark, sizeof mark);
  meet(on->win);
  for (int other = 0; other < ranks; ++other) {
    MPI_Aint bytes = -1;
    int unit = 0;
    int value = 0;
    void* base = NULL;
    MPI_Win_shared_query(on->win, other, &bytes, &unit, &base);
    CHECK(bytes == BYTES + other || (bytes == 0 && other != rank && on->flavor != SHARED));
    if (bytes != 0) memcpy(&value, base, sizeof value);
    CHECK(bytes == 0 || (unit == 1 && value == 100 + other));
  }
}

static void check_page_per_rank(void) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win win = MPI_WIN_NULL;
  char* base = NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "alloc_shared_noncontig", "true");
  MPI_Win_allocate_shared(3, 1, info, MPI_COMM_WORLD, &base, &win);
  MPI_Info_free(&info);
  CHECK(has_hint(win, "alloc_shared_noncontig", "true") && (size_t)base % 4096 == 0);
  MPI_Win_free(&win);
}

static void check_alignment(int shared) {
  enum { ALIGNMENT = 1 << 16 };
  const int next = (rank + 1) % ranks;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win win = MPI_WIN_NULL;
  int* base = NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
  MPI_Info_set(info, "alloc_shared_noncontig", "true");
  (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(sizeof *base, sizeof *base, info, MPI_COMM_WORLD,
                                                        &base, &win);
  MPI_Info_free(&info);
  MPI_Win_fence(0, win);
  MPI_Put(&next, 1, MPI_INT, next, 0, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  CHECK((size_t)base % ALIGNMENT == 0 && *base == rank &&
        has_hint(win, "mpi_minimum_memory_alignment", "65536"));
  MPI_Win_free(&win);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  int keyval = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &keyval, NULL);
  const int all = flavors();
  for (int flavor = 0; flavor < all; ++flavor) {
    struct window on = open_window(flavor, BYTES + rank);
    MPI_Win_set_attr(on.win, keyval, &deleted);
    check_attributes(&on);
    check_hints(on.win);
    if (flavor != DYNAMIC) check_shared_query(&on);
    close_window(&on);
    CHECK(deleted == flavor + 1);
  }
  check_alignment(0);
  if (all > SHARED) check_alignment(1);
  if (all > SHARED) check_page_per_rank();
  MPI_Win_free_keyval(&keyval);
  return finish_test();
}
