#define _GNU_SOURCE
#include "host/shim/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/enabled.h"
#include "host/shim/abi.h"
#include "host/shim/log.h"

static const char* file_of(const void* symbol) {
  Dl_info info;
  return dladdr(symbol, &info) != 0 ? info.dli_fname : "";
}

static const char* own_file(void) { return file_of((const void*)own_file); }

/* The program, or a library. */
struct nth_object {
  size_t index;
  size_t passed;
  const char* file;
  unsigned long long loads; /* How many have been loaded in all. */
};

static int visit_object(struct dl_phdr_info* info, size_t size, void* data) {
  (void)size;
  struct nth_object* wanted = data;
  wanted->file = info->dlpi_name;
  wanted->loads = info->dlpi_adds;
  return wanted->passed++ == wanted->index;
}

/* One at a time, since dlopen must not be called from within dl_iterate_phdr. */
static bool find_object(struct nth_object* wanted) {
  wanted->passed = 0;
  return dl_iterate_phdr(visit_object, wanted) != 0;
}

/* A site's module may preload one installation, and a user's transom-run another. */
bool transom_is_shim(const void* symbol) {
  return strstr(file_of(symbol), "libtransom.so") != NULL ||
         strstr(file_of(symbol), "libtransom-races.so") != NULL;
}

void* transom_next_symbol(const char* name) {
  void* symbol = dlsym(RTLD_NEXT, name);
  if (symbol != NULL && !transom_is_shim(symbol)) return symbol;
  /* Python loads MPI late and privately, where only a handle to the library finds its symbols. */
  for (struct nth_object object = {0}; find_object(&object); ++object.index) {
    void* handle = *object.file != '\0' ? dlopen(object.file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (handle == NULL) continue;
    symbol = dlsym(handle, name);
    dlclose(handle);
    if (symbol != NULL && !transom_is_shim(symbol)) return symbol;
  }
  return NULL;
}

static void warn(const char* hint, const char* detail) {
  if (transom_enabled() != 0 && transom_is_first_rank()) transom_log("warn", hint, detail);
}

static void warn_of_unknown(const char* file) {
  static bool warned;
  if (!warned) warn("Transom does not know this MPI, which serves its own one-sided calls:", file);
  warned = true;
}

static const char* host_file(void) {
  const void* symbol = transom_next_symbol("PMPI_Init");
  return symbol != NULL ? file_of(symbol) : NULL;
}

void* transom_open_host(void) {
  static unsigned long long loads_seen;
  struct nth_object program = {0};
  if (!find_object(&program) || program.loads == loads_seen) return NULL;
  loads_seen = program.loads;
  const char* file = host_file();
  if (file != NULL) return dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
  const void* stub = transom_next_symbol("MPI_Init");
  if (stub != NULL) warn_of_unknown(file_of(stub));
  return NULL;
}

static bool is_true(void* host, const char* question) {
  int (*ask)(int*) = (int (*)(int*))dlsym(host, question);
  int answer = 0;
  return ask != NULL && ask(&answer) == 0 && answer != 0;
}

void transom_warn_if_bypassed(void) {
  const char* file = NULL;
  for (struct nth_object object = {0}; find_object(&object); ++object.index) {
    if (strstr(object.file, "/interposer-") != NULL || strstr(object.file, "/mca_osc_transom.") != NULL)
      return;
    if (strstr(object.file, "/libmpi") != NULL) file = object.file;
  }
  void* host = file != NULL ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  /* MPICH 3.4 no longer counts as initialized once it is finalized. */
  if (host != NULL && (is_true(host, "PMPI_Initialized") || is_true(host, "PMPI_Finalized")))
    warn("Transom has served nothing, since the program found its calls by a handle to", file);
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
  if (transom_enabled() < 0)
    transom_give_up("TRANSOM_ENABLE must be on or off, not", getenv("TRANSOM_ENABLE"));
  if (transom_enabled() == 0) return NULL;
  const char* file = host_file();
  const char* abi = transom_abi_of(host);
  char path[PATH_MAX];
  if (abi == NULL) return warn_of_unknown(file), NULL;
  if (!(component_fits(host, file) && find_module("mca_osc_", "transom", path)) &&
      !find_module("interposer-", abi, path)) {
    return warn("this MPI serves its own one-sided calls, since Transom was built without", path), NULL;
  }
  dlopen(file, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  void* module = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  void* connect = module != NULL ? dlsym(module, "transom_connect") : NULL;
  if (connect == NULL) transom_give_up("cannot load", dlerror());
  return (transom_connect_fn*)connect;
}
