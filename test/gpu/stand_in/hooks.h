/* What the stand-in drivers offer beyond the vendors' own. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An ordinary address plus this is device memory with the same bytes, on GPU 0 of the first vendor in
 * TEST_MEMORY. Like that of cudaMallocAsync, it belongs to no context and has no IPC handle. */
#define STAND_IN_ALIAS ((intptr_t)1 << 54)

/* Where a NIC would find these bytes of device memory, and the GPU's fi_hmem_iface and number. NULL if they
 * are none. */
void* stand_in_reach(const void* address, size_t bytes, int* iface, int* gpu);
/* Where the CPU finds that device memory. The program looks there without the driver, so a NIC's writes to
 * the allocation are no longer held back. */
void* stand_in_expose(const void* address);
/* The device address at which a dmabuf starts. NULL if the file is none. */
void* stand_in_dmabuf_start(int file);

/* A NIC's accesses to what `stand_in_reach` has returned, or to ordinary memory. A GPU that needs a flush
 * holds the writes back until it gets one, or until a NIC reads its memory. */
void stand_in_nic_writes(void* to, const void* from, size_t bytes);
void stand_in_nic_reads(const void* at);

/* While it is on, queued copies fail. */
void stand_in_fail_copies(int on);
/* The next queued copy takes that long. */
void stand_in_delay_copy(int milliseconds);

/* Kernels, on the GPU that has the memory. The first runs until the word is not zero. */
void stand_in_await_word(const long* word);
void stand_in_copy_word(long* to, const long* from);
/* A kernel that runs for that long. */
void stand_in_occupy(const void* memory, int milliseconds);

/* NULL unless a stand-in is loaded. */
static inline void* stand_in_function(const char* name) {
  void* core = dlopen("libstand_in.so", RTLD_LAZY | RTLD_NOLOAD);
  return core ? dlsym(core, name) : core;
}

#define STAND_IN(name) ((__typeof__(stand_in_##name)*)stand_in_function("stand_in_" #name))

#ifdef __cplusplus
}
#endif
