/* libtransom: MPI's entry points, and nothing else.
 *
 * This library links only the C library, so it does nothing to a process that never calls MPI, and never
 * displaces a library of the host MPI's. The first call loads the module that does the work.
 *
 * Fortran bindings and profilers call PMPI_X, so that is what leads to Transom. MPI_X leads there
 * too, unless a profiler comes after this library in the search order: then it leads to that. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "host/shim/entries.h"
#include "host/shim/loader.h"

#define EXPORT __attribute__((visibility("default")))

static struct transom_entries host;
static struct transom_interface transom;
static struct transom_entries profiled;
static atomic_bool connected;

static void* profiler_or(void* library, const char* name, void* ours) {
  void* next = dlsym(RTLD_NEXT, name);
  return next != NULL && next != dlsym(library, name) ? next : ours;
}

static void connect_once(void) {
  void* library = transom_open_host();
#define FIND_HOST(name, parameters, arguments) host.name = dlsym(library, "PMPI_" #name);
  TRANSOM_ENTRIES(FIND_HOST)
  ((transom_connect_fn*)transom_module_symbol("transom_connect"))(&host, &transom);
#define FIND_PROFILER(name, parameters, arguments) \
  profiled.name = profiler_or(library, "MPI_" #name, transom.entries.name);
  TRANSOM_ENTRIES(FIND_PROFILER)
  atomic_store_explicit(&connected, true, memory_order_release);
}

static void connect_slowly(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, connect_once);
}

static bool is_connected(void) { return atomic_load_explicit(&connected, memory_order_acquire); }

/* Runs after the program's exit handlers, which may still use windows, and before the destructors of the host
 * MPI's libraries, as one of the module's would not. */
__attribute__((destructor)) static void on_unload(void) {
  if (is_connected()) transom.halt_threads();
}

/* AddressSanitizer stops a program unless it is the first library, for fear that an earlier one has taken
 * over malloc or the like. This one has not. */
EXPORT const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }

/* The first call takes a way of its own, so that the later ones are a test and a jump. */
#define FORWARD(symbol, function, parameters, arguments)           \
  __attribute__((noinline)) static int first_##symbol parameters { \
    connect_slowly();                                              \
    return function arguments;                                     \
  }                                                                \
  EXPORT int symbol parameters { return is_connected() ? function arguments : first_##symbol arguments; }

#define DEFINE(name, parameters, arguments)                         \
  FORWARD(PMPI_##name, transom.entries.name, parameters, arguments) \
  FORWARD(MPI_##name, profiled.name, parameters, arguments)

TRANSOM_ENTRIES(DEFINE)

typedef void fortran_get_attr(MPI_Fint* win, MPI_Fint* keyval, MPI_Aint* value, void* flag, MPI_Fint* error);

#define FORTRAN_GET_ATTR(symbol)                                                                      \
  EXPORT void symbol(MPI_Fint* win, MPI_Fint* keyval, MPI_Aint* value, void* flag, MPI_Fint* error) { \
    static fortran_get_attr* _Atomic next;                                                            \
    connect_slowly();                                                                                 \
    if (next == NULL) next = (fortran_get_attr*)transom_next_symbol(#symbol);                         \
    if (next == NULL) transom_give_up("the host MPI has no", #symbol);                                \
    next(win, keyval, value, flag, error);                                                            \
    transom.correct_fortran_attribute(*win, *keyval, value);                                          \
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

#ifndef TRANSOM_ABI_OPEN_MPI
/* Intel MPI's notified RMA would act on the empty window that stands behind each handle. The names are given
 * apart, since its own header declares them. */
#define REFUSE_SYMBOL(symbol)                        \
  EXPORT int refuse_##symbol(void) __asm__(#symbol); \
  int refuse_##symbol(void) { transom_give_up("Transom does not provide", #symbol); }
#define REFUSE(name) REFUSE_SYMBOL(MPIX_##name) REFUSE_SYMBOL(PMPIX_##name)

REFUSE(Get_notify)
REFUSE(Get_notify_c)
REFUSE(Put_notify)
REFUSE(Put_notify_c)
REFUSE(Win_create_notify)
REFUSE(Win_free_notify)
REFUSE(Win_get_notify)
REFUSE(Win_get_notify_request)
REFUSE(Win_set_notify)
#endif
