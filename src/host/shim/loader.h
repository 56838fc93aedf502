/* Finds the host MPI, and loads the module for its ABI. */
#pragma once

#include "host/shim/entries.h"

/* The definition of `name` that would be used without this library; NULL if there is none. */
void* transom_next_symbol(const char* name);

/* A handle to the MPI library that the process has loaded; NULL if there is none. */
void* transom_open_host(void);

/* Loads the module that serves this host MPI, whose symbols are global afterwards. NULL if Transom is turned
 * off, or has no module for it; the latter is logged. Ends the process if the module does not load, since the
 * other ranks would wait for this one. */
transom_connect_fn* transom_load_module(void* host);
