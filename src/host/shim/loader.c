#define _GNU_SOURCE
#include "host/shim/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/shim/abi.h"
#include "host/shim/log.h"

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

/* The serial stubs that some programs have in MPI's place lack the profiling interface. */
static const char* host_file(void) {
  const void* symbol = transom_next_symbol("PMPI_Init");
  if (symbol == NULL) symbol = transom_next_symbol("MPI_Init");
  return symbol != NULL ? file_of(symbol) : NULL;
}

void* transom_open_host(void) {
  const char* file = host_file();
  return file != NULL ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static bool is_among(const char* word, const char* const words[4]) {
  for (int i = 0; i < 4; ++i) {
    if (strcasecmp(word, words[i]) == 0) return true;
  }
  return false;
}

/* Not in the table of settings, which comes only with a module. It takes the same words as a switch there. */
static bool is_enabled(void) {
  const char* value = getenv("TRANSOM_ENABLE");
  char word[8];
  char more = 0;
  const int words = value != NULL ? sscanf(value, "%7s %c", word, &more) : 0;
  if (words <= 0) return true;
  if (words == 1 && is_among(word, (const char* const[]){"on", "yes", "true", "1"})) return true;
  if (words == 1 && is_among(word, (const char* const[]){"off", "no", "false", "0"})) return false;
  transom_give_up("TRANSOM_ENABLE must be on or off, not", value);
}

/* False if the installation lacks the module. */
static bool find_module(const char* prefix, const char* name, char path[PATH_MAX]) {
  /* The library may have been preloaded by a link to it. */
  char own[PATH_MAX];
  if (realpath(own_file(), own) == NULL) transom_give_up("cannot find", own_file());
  *strrchr(own, '/') = '\0';
  return snprintf(path, PATH_MAX, "%s/transom/%s%s.so", own, prefix, name) < PATH_MAX &&
         access(path, F_OK) == 0;
}

/* The component leans on structures that differ from one build of Open MPI to the next. */
static bool component_fits(void* host, const char* file) {
  struct stat loaded;
  struct stat configured;
  if (stat(TRANSOM_COMPONENT_HOST, &configured) != 0 || stat(file, &loaded) != 0 ||
      loaded.st_dev != configured.st_dev || loaded.st_ino != configured.st_ino) {
    return false;
  }
  /* An upgrade may have put another version in its place. */
  char version[8192] = "";
  int length = 0;
  ((int (*)(char*, int*))dlsym(host, "PMPI_Get_library_version"))(version, &length);
  return strstr(version, "Open MPI v4.1.") == version;
}

transom_connect_fn* transom_load_module(void* host) {
  if (!is_enabled()) return NULL;
  const char* file = host_file();
  const char* abi = transom_abi_of(host);
  char path[PATH_MAX];
  if (abi == NULL) {
    if (transom_is_first_rank())
      transom_log("warn", "Transom does not know this MPI, which serves its own one-sided calls:", file);
    return NULL;
  }
  if (!(component_fits(host, file) && find_module("mca_osc_", "transom", path)) &&
      !find_module("interposer-", abi, path)) {
    if (transom_is_first_rank())
      transom_log("warn", "this MPI serves its own one-sided calls, since Transom was built without", path);
    return NULL;
  }
  dlopen(file, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  void* module = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  void* connect = module != NULL ? dlsym(module, "transom_connect") : NULL;
  if (connect == NULL) transom_give_up("cannot load", dlerror());
  return (transom_connect_fn*)connect;
}
