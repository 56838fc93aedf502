/* TRANSOM_ENABLE. It is not in the table of settings, which comes only with a module. Valid C, for the
 * interposition library. */
#pragma once

/* NOLINTBEGIN(modernize-*): C has none of it. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* 1 or 0, by the words that any switch takes; -1 for another value. */
static inline int transom_enabled(void) {
  const char* const words[] = {"off", "on", "no", "yes", "false", "true", "0", "1"};
  const char* value = getenv("TRANSOM_ENABLE");
  char word[8];
  char more = 0;
  const int found = value != NULL ? sscanf(value, "%7s %c", word, &more) : 0;
  for (int i = 0; found == 1 && i < 8; ++i) {
    if (strcasecmp(word, words[i]) == 0) return i % 2;
  }
  return found <= 0 ? 1 : -1;
}
/* NOLINTEND(modernize-*) */
