/* Finds the host MPI, and loads the module for its ABI. */
#pragma once

#include <stdbool.h>

#include "host/shim/entries.h"

/* True for a symbol of this library, of another installation's, or of the race checker. */
bool transom_is_shim(const void* symbol);

/* The definition of `name` that would be used without this library; NULL if there is none. */
void* transom_next_symbol(const char* name);

/* A handle to the MPI library that the process has loaded; NULL if there is none. The serial stubs that some
 * programs have in MPI's place do not count, since a real MPI may follow. One thread at a time. */
void* transom_open_host(void);

/* For a process that has made no call through this library. */
void transom_warn_if_bypassed(void);

/* Loads the module that serves this host MPI, whose symbols are global afterwards. NULL if Transom is turned
 * off, or has no module for it; the latter is logged. Ends the process if the module does not load, since the
 * other ranks would wait for this one. */
transom_connect_fn* transom_load_module(void* host);
