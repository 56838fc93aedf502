/* late LIBRARY... PROGRAM   Loads each privately, as Python does, and calls its `main`.
 * late --handle MPI         Starts and ends that MPI by a handle to it, and says if the component came. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* find(const char* file, int scope, const char* name) {
  void* library = dlopen(file, RTLD_NOW | scope);
  void* symbol = library != NULL ? dlsym(library, name) : NULL;
  if (symbol == NULL) exit(puts(dlerror()));
  return symbol;
}

static int by_handle(const char* file) {
  ((int (*)(void*, void*))find(file, RTLD_GLOBAL, "MPI_Init"))(NULL, NULL);
  if (system("grep -q mca_osc_transom /proc/$PPID/maps") == 0) puts("the component is loaded");
  return ((int (*)(void))find(file, RTLD_GLOBAL, "MPI_Finalize"))();
}

int main(int argc, char** argv) {
  if (argc == 3 && strcmp(argv[1], "--handle") == 0) return by_handle(argv[2]);
  int status = 0;
  for (int i = 1; i < argc; ++i) status |= ((int (*)(int, char**))find(argv[i], RTLD_LOCAL, "main"))(1, argv);
  return status;
}
