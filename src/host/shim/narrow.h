/* The large-count calls, for a host MPI that lacks them and gets the program's RMA calls. The library exports
 * their names, so a program that looks for them at run time, as mpi4py does, finds them there too. */
#pragma once

#include "host/shim/entries.h"

/* Fills in those that `host` lacks, by way of its other calls. `host` must last. */
void transom_add_large_counts(struct transom_entries* host);
