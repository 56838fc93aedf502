/* The library's own log lines. They have the form of base/log.h's, which comes only with a module. */
#pragma once

#include <stdbool.h>

/* The launcher's rank is 0, or there is no launcher. */
bool transom_is_first_rank(void);

/* Prints one line of kind `setup`, whose hint is the two texts with a space between them. */
void transom_log(const char* level, const char* hint, const char* detail);

/* Prints an error, and ends the process. For the time before a module is loaded. */
_Noreturn void transom_give_up(const char* hint, const char* detail);
