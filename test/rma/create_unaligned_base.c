/* 2 ranks. Displacements count from the base given to MPI_Win_create, wherever in a page it lies, and
 * MPI_WIN_BASE returns that base. */
#include "test.h"

enum { PAGE = 1024, N = 10 };

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);

  int *page = aligned_alloc(PAGE * sizeof(int), PAGE * sizeof(int)), value[N];
  for (int skip = 0; skip < 40; skip += 13) {
    int *base, found;
    MPI_Win win;
    for (int i = 0; i < PAGE; i++) page[i] = 0;
    for (int i = 0; i < N; i++) value[i] = i + 1;
    MPI_Win_create(page + skip, sizeof value, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_get_attr(win, MPI_WIN_BASE, &base, &found);
    CHECK(found && base == page + skip);
    MPI_Win_fence(0, win);
    MPI_Put(value, N, MPI_INT, (rank + 1) % ranks, 0, N, MPI_INT, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < PAGE; i++) CHECK(page[i] == (i >= skip && i < skip + N ? i - skip + 1 : 0));
    MPI_Win_free(&win);
  }
  free(page);
  return finish_test();
}
