/* Finds the host MPI, and loads the module that does the work. */
#pragma once

/* Prints one log line and ends the process. */
_Noreturn void transom_give_up(const char* hint, const char* detail);

/* The definition of `name` that would be used without this library; NULL if there is none. */
void* transom_next_symbol(const char* name);

/* A handle to the host MPI's library, whose symbols are global afterwards. Ends the process unless
 * the MPI has the ABI that this library was built for. */
void* transom_open_host(void);

/* The module's function of that name. */
void* transom_module_symbol(const char* name);
