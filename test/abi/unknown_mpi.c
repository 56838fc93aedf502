/* With -DLIBRARY, an MPI of an ABI that Transom does not know, without the profiling interface but for one
 * name. With -DPROGRAM, a program for it. With both, that program linked statically. */
#include <stdio.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Put(const void* from, int count, long type, int rank, long disp, int to_count, long to_type,
            long win);

#ifdef LIBRARY
int PMPI_Win_free(long* win) { return *win == 0; }

int MPI_Init(int* argc, char*** argv) { return argc == NULL || argv == NULL; }

int MPI_Put(const void* from, int count, long type, int rank, long disp, int to_count, long to_type,
            long win) {
  return printf("%s %d %lx %d %ld %d %lx %lx\n", (const char*)from, count, type, rank, disp, to_count,
                to_type, win) < 0;
}
#endif

#ifdef PROGRAM
int main(int argc, char** argv) {
  return MPI_Init(&argc, &argv) != 0 ||
         MPI_Put("put", 1, 0x200000002, -3, 4, 5, 0x600000006, 0x700000007) != 0;
}
#endif
