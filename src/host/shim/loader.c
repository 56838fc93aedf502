#define _GNU_SOURCE
#include "host/shim/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void transom_give_up(const char* hint, const char* detail) {
  const char* rank = getenv("PMIX_RANK");
  if (rank == NULL) rank = getenv("PMI_RANK");
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  dprintf(STDERR_FILENO, "transom: level=error kind=setup rank=%s host=%s hint=\"%s %s\"\n",
          rank != NULL ? rank : "0", host, hint, detail);
  _exit(EXIT_FAILURE);
}

static const char* file_of(const void* symbol) {
  Dl_info info;
  return dladdr(symbol, &info) != 0 ? info.dli_fname : "";
}

static const char* own_file(void) { return file_of((const void*)own_file); }

struct nth_object {
  size_t left;
  const char* file;
};

static int find_nth_object(struct dl_phdr_info* info, size_t size, void* data) {
  (void)size;
  struct nth_object* wanted = data;
  wanted->file = info->dlpi_name;
  return wanted->left-- == 0;
}

void* transom_next_symbol(const char* name) {
  void* symbol = dlsym(RTLD_NEXT, name);
  /* Python loads MPI late and privately, where only a handle to the library finds its symbols. */
  for (size_t index = 0; symbol == NULL; ++index) {
    struct nth_object object = {index, NULL};
    if (dl_iterate_phdr(find_nth_object, &object) == 0) break;
    void* handle = *object.file != '\0' ? dlopen(object.file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (handle == NULL) continue;
    symbol = dlsym(handle, name);
    if (symbol != NULL && strcmp(file_of(symbol), own_file()) == 0) symbol = NULL;
    dlclose(handle);
  }
  return symbol;
}

static bool has_our_abi(void* host, const char* file) {
  /* Open MPI 4 has neither sessions nor large counts, and neither has MPICH 3. */
  if (dlsym(host, "PMPI_Session_init") == NULL || strstr(file, "libmpi_abi") != NULL) return false;
#ifdef TRANSOM_ABI_OPEN_MPI
  return dlsym(host, "ompi_mpi_comm_world") != NULL;
#else
  return dlsym(host, "ompi_mpi_comm_world") == NULL && dlsym(host, "PMPIX_Grequest_start") != NULL;
#endif
}

void* transom_open_host(void) {
  void* symbol = transom_next_symbol("PMPI_Get_library_version");
  const char* file = symbol != NULL ? file_of(symbol) : "";
  void* host = *file != '\0' ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
  if (host == NULL)
    transom_give_up("an MPI call was made, but no MPI library is loaded", "as a shared object");
  if (!has_our_abi(host, file)) {
    transom_give_up("this Transom was built for " TRANSOM_HOST_NAME
                    "; build one with the program's own MPICC, since its MPI has another ABI:",
                    file);
  }
  return host;
}

void* transom_module_symbol(const char* name) {
  char path[PATH_MAX];
  const char* own = own_file();
  const char* slash = strrchr(own, '/');
  snprintf(path, sizeof path, "%.*stransom/interposer.so", slash != NULL ? (int)(slash + 1 - own) : 0, own);
  /* Lazily, since a host MPI may lack functions that the module calls only where they exist. */
  void* module = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  void* symbol = module != NULL ? dlsym(module, name) : NULL;
  if (symbol == NULL) transom_give_up("cannot load", dlerror());
  return symbol;
}
