/* Tells the ABIs of MPI libraries apart. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* "mpich", "openmpi" or "standard", for a handle from dlopen. NULL for any other ABI, and before MPI 3.1. MPI
 * need not have been started. */
const char* transom_abi_of(void* library);

#ifdef __cplusplus
}
#endif
