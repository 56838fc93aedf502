/* What the stand-in driver offers beyond NVIDIA's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An ordinary address plus this is device memory on GPU 0 with the same bytes. Like that of
 * cudaMallocAsync, it belongs to no context and has no IPC handle. */
#define STAND_IN_ALIAS ((intptr_t)1 << 54)

/* Where a NIC would find these bytes of device memory, and on which GPU. NULL if they are none. */
void* stand_in_reach(const void* address, size_t bytes, int* gpu);

/* While it is on, copies on streams fail. */
void stand_in_fail_copies(int on);

/* The next copy on a stream takes that long. */
void stand_in_delay_copy(int milliseconds);

#ifdef __cplusplus
}
#endif
