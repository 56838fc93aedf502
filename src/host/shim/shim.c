/* libtransom: MPI's entry points, and nothing else.
 *
 * This library links only the C library, so it does nothing to a process that never calls MPI, and never
 * displaces a library of the host MPI's. The first call loads the module for the ABI that it finds. Each
 * entry point then jumps to the module's function, or to the host MPI's if the module has none.
 *
 * Fortran bindings and profilers call PMPI_X, so that is what leads to Transom. MPI_X leads there
 * too, unless a profiler comes after this library in the search order: then it leads to that. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/launcher.h"
#include "host/shim/entries.h"
#include "host/shim/extensions.h"
#include "host/shim/loader.h"
#include "host/shim/log.h"
#include "host/shim/narrow.h"

#define EXPORT __attribute__((visibility("default")))

static struct transom_entries host;
/* Every MPI has 1 as an error class. */
static struct transom_interface transom = {.end_job = transom_end_rank, .unsupported = 1};
static bool served; /* By a module. */
static atomic_bool connected;

static void connect_library(void);

/* A program that looks for a function at run time finds this library's, whatever the host MPI has. */
static int lacking(const char* symbol) {
  transom_log("error", connected ? "the host MPI has no" : "no MPI library is loaded, but the program calls",
              symbol);
  return transom.unsupported;
}

static _Noreturn void end_job(const char* hint, const char* detail) {
  transom_log("error", hint, detail);
  transom.end_job(EXIT_FAILURE);
  __builtin_unreachable();
}

static void* refuse(const char* symbol) {
  char detail[128];
  snprintf(detail, sizeof detail, "%s; set TRANSOM_ENABLE=off", symbol);
  end_job("Transom does not provide", detail);
}

/* An extension of the host MPI's must not get a window of Transom's. */
static void* unless_served(const char* symbol) {
  return served ? refuse(symbol) : transom_next_symbol(symbol);
}

/* The slot leads to first_X until there is a function for it. That asks `otherwise` for one. */
#define FORWARD(symbol, otherwise, parameters, arguments)                                        \
  static int first_##symbol parameters;                                                          \
  static __typeof__(first_##symbol)* slot_##symbol = first_##symbol;                             \
  EXPORT int symbol parameters { return __atomic_load_n(&slot_##symbol, JUMP_ORDER) arguments; } \
  static int first_##symbol parameters {                                                         \
    connect_library();                                                                           \
    __typeof__(slot_##symbol) next = __atomic_load_n(&slot_##symbol, __ATOMIC_ACQUIRE);          \
    if (next == first_##symbol) next = otherwise(#symbol);                                       \
    return next != NULL ? next arguments : lacking(#symbol);                                     \
  }

/* On x86-64 every load acquires, and GCC copies the arguments on the stack if it is asked for that. */
#ifdef __x86_64__
#define JUMP_ORDER __ATOMIC_RELAXED
#else
#define JUMP_ORDER __ATOMIC_ACQUIRE
#endif

#define DEFINE(name, ...) \
  FORWARD(PMPI_##name, transom_next_symbol, __VA_ARGS__) FORWARD(MPI_##name, transom_next_symbol, __VA_ARGS__)
/* Vendors give one name different signatures, in which each argument is an integer or a pointer. */
typedef uintptr_t word;
#define WORDS                                                                                             \
  word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, \
      word n
#define THE_WORDS (a, b, c, d, e, f, g, h, i, j, k, l, m, n)
#define DEFINE_NOTIFY(name, ...)                           \
  FORWARD(PMPIX_##name, unless_served, (WORDS), THE_WORDS) \
  FORWARD(MPIX_##name, unless_served, (WORDS), THE_WORDS)

TRANSOM_ENTRIES(DEFINE)
TRANSOM_NOTIFY_ENTRIES(DEFINE_NOTIFY)

/* What MPI_X leads to. */
static void* profiler_or(void* library, const char* name, void* ours) {
  void* next = dlsym(RTLD_NEXT, name);
  void* hosts = dlsym(library, name);
  if (next != NULL && next != hosts && !transom_is_shim(next)) return next;
  return served && ours != NULL ? ours : hosts != NULL ? hosts : ours;
}

static void publish(void** slot, void* function) {
  if (function != NULL) __atomic_store_n(slot, function, __ATOMIC_RELEASE);
}

/* Where Transom does not serve, the attributes of notified RMA are zero. */
static int get_attr_unserved(MPI_Win win, int keyval, void* value, int* flag) {
  static const MPI_Count zero = 0;
  if (keyval < TRANSOM_NUM_SB_KEY || keyval > TRANSOM_VALUE_UB_KEY)
    return host.Win_get_attr(win, keyval, value, flag);
  *(const void**)value = &zero;
  *flag = 1;
  return 0;
}

static void connect_to(void* library) {
#define FIND_HOST(name, parameters, arguments) host.name = dlsym(library, "PMPI_" #name);
  TRANSOM_ENTRIES(FIND_HOST)
  transom_connect_fn* connect_module = transom_load_module(library);
  served = connect_module != NULL;
  if (served) connect_module(&host, &transom);
  transom_add_large_counts(&host);
#define PUBLISH(name, parameters, arguments)                                                           \
  publish((void**)&slot_PMPI_##name, transom.entries.name != NULL ? transom.entries.name : host.name); \
  publish(                                                                                             \
      (void**)&slot_MPI_##name,                                                                        \
      profiler_or(library, "MPI_" #name, transom.entries.name != NULL ? transom.entries.name : host.name));
  TRANSOM_ENTRIES(PUBLISH)
  if (!served && host.Win_get_attr != NULL && slot_MPI_Win_get_attr == dlsym(library, "MPI_Win_get_attr"))
    publish((void**)&slot_MPI_Win_get_attr, get_attr_unserved);
#define PUBLISH_NOTIFY(name, parameters, arguments)                                               \
  if (!served) transom.notify.name = dlsym(library, "MPIX_" #name);                               \
  if (transom.notify.name != NULL) {                                                              \
    publish((void**)&slot_PMPIX_##name, transom.notify.name);                                     \
    publish((void**)&slot_MPIX_##name, profiler_or(library, "MPIX_" #name, transom.notify.name)); \
  }
  TRANSOM_NOTIFY_ENTRIES(PUBLISH_NOTIFY)
  (void)dlerror(); /* The program must not find the message of a failed lookup. */
  connected = true;
}

/* Tries again at the next call if no MPI is loaded yet. */
static void connect_library(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (connected) return;
  pthread_mutex_lock(&mutex);
  void* library = connected ? NULL : transom_open_host();
  if (library != NULL) connect_to(library);
  pthread_mutex_unlock(&mutex);
}

/* Runs after the program's exit handlers, which may still use windows, and before the destructors of the host
 * MPI's libraries, as one of the module's would not. */
__attribute__((destructor)) static void on_unload(void) {
  if (!connected) transom_warn_if_bypassed();
  if (connected && transom.halt_threads != NULL) transom.halt_threads();
}

/* AddressSanitizer stops a program unless it is the first library, for fear that an earlier one has taken
 * over malloc or the like. This one has not. */
EXPORT const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }

/* These two are for the race checker, which comes before this library. */
EXPORT int transom_is_serving(void) { return served; }
EXPORT int transom_list_runs(MPI_Datatype type, MPI_Count count, void* list) {
  return served ? transom.list_runs(type, count, list) : 0;
}

/* The function that this library hides, which is looked up once. */
static void* hidden(void* _Atomic* known, const char* symbol) {
  connect_library();
  if (*known == NULL) *known = transom_next_symbol(symbol);
  if (*known == NULL) end_job("the host MPI has no", symbol);
  return *known;
}

typedef void fortran_get_attr(int* win, int* keyval, MPI_Aint* value, void* flag, int* error);

/* False for any other key. */
static bool get_notify_attribute(int win, int keyval, MPI_Aint* value, int* flag, int* error) {
  if (keyval < TRANSOM_NUM_SB_KEY || keyval > TRANSOM_VALUE_UB_KEY ||
      transom.fortran_notify_attribute == NULL)
    return false;
  const int code = transom.fortran_notify_attribute(win, keyval, value);
  *flag = code == 0;
  if (error != NULL) *error = code;
  return true;
}

#define FORTRAN_GET_ATTR(symbol)                                                                            \
  EXPORT void symbol(int* win, int* keyval, MPI_Aint* value, void* flag, int* error) {                      \
    static void* _Atomic next;                                                                              \
    if (get_notify_attribute(*win, *keyval, value, flag, error)) return;                                    \
    ((fortran_get_attr*)hidden(&next, #symbol))(win, keyval, value, flag, error);                           \
    if (transom.correct_fortran_attribute != NULL) transom.correct_fortran_attribute(*win, *keyval, value); \
  }

FORTRAN_GET_ATTR(mpi_win_get_attr)
FORTRAN_GET_ATTR(mpi_win_get_attr_)
FORTRAN_GET_ATTR(mpi_win_get_attr__)
FORTRAN_GET_ATTR(MPI_WIN_GET_ATTR)
FORTRAN_GET_ATTR(mpi_win_get_attr_f08_)
FORTRAN_GET_ATTR(pmpi_win_get_attr)
FORTRAN_GET_ATTR(pmpi_win_get_attr_)
FORTRAN_GET_ATTR(pmpi_win_get_attr__)
FORTRAN_GET_ATTR(PMPI_WIN_GET_ATTR)
FORTRAN_GET_ATTR(pmpi_win_get_attr_f08_)
FORTRAN_GET_ATTR(pmpir_win_get_attr_f08_)

/* With no known window to raise an error on, a refusal ends the job. */
typedef int extension(WORDS);

#define REFUSE_SYMBOL(symbol)                             \
  EXPORT int symbol(WORDS) {                              \
    static void* _Atomic next;                            \
    connect_library();                                    \
    if (served) refuse(#symbol);                          \
    return ((extension*)hidden(&next, #symbol))THE_WORDS; \
  }
#define REFUSE(name) REFUSE_SYMBOL(MPIX_##name) REFUSE_SYMBOL(PMPIX_##name)

TRANSOM_EXTENSIONS(REFUSE)
