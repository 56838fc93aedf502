/* Memory of each kind, for programs in C and C++. TEST_MEMORY asks a program that can run without a GPU to
 * use some, and lists their vendors: cuda, level_zero or rocm, with commas between. */
#ifndef TRANSOM_TEST_MEMORY_H
#define TRANSOM_TEST_MEMORY_H

#include <string.h>

#include "../gpu/vendors/vendor.h"

/* What the thread has entered last. */
static __thread const struct gpu_vendor* vendor;
static __thread int gpu_ordinal;

static inline int gpu_wanted(void) { return getenv("TEST_MEMORY") != NULL; }

static inline int vendors_wanted(void) {
  int count = 1;
  for (const char* at = getenv("TEST_MEMORY"); at != NULL && (at = strchr(at, ',')) != NULL; ++at) ++count;
  return count;
}

/* The number is taken modulo that of the vendors. It does not load the driver. */
static inline const struct gpu_vendor* wanted_vendor(int number) {
  const char* name = gpu_wanted() ? getenv("TEST_MEMORY") : "MEMORY_is_not_set";
  for (int skip = number % vendors_wanted(); skip > 0; --skip) name += strcspn(name, ",") + 1;
  char symbol[64];
  snprintf(symbol, sizeof symbol, "test_%.*s", (int)strcspn(name, ","), name);
  return (const struct gpu_vendor*)required_symbol("libtest_gpus.so", symbol);
}

/* Makes a GPU this thread's own. The numbers go round the vendors, and then round each one's GPUs. */
static inline void enter_gpu(int number) {
  vendor = wanted_vendor(number);
  gpu_ordinal = number / vendors_wanted() % vendor->start();
  if (vendor->enter != NULL) vendor->enter(gpu_ordinal);
}

static inline void leave_gpu(void) {
  if (vendor->leave != NULL) vendor->leave();
}

/* For all but SYSTEM, these need a GPU to have been entered. */

static inline void* allocate_kind(int kind, size_t bytes) {
  return kind == SYSTEM ? malloc(bytes) : vendor->allocate(gpu_ordinal, kind, bytes);
}

static inline void free_kind(int kind, void* memory) {
  kind == SYSTEM ? free(memory) : vendor->release(kind, memory);
}

/* Between memory of that kind and the system's, in either direction. Complete on return. */
static inline void copy_kind(int kind, void* to, const void* from, size_t bytes) {
  if (kind == SYSTEM || kind == PINNED) {
    memcpy(to, from, bytes);
  } else {
    vendor->copy(gpu_ordinal, to, from, bytes, 1);
  }
}

#endif
