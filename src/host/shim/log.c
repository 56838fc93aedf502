#define _GNU_SOURCE
#include "host/shim/log.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/launcher.h"

bool transom_is_first_rank(void) { return transom_launcher_rank() == 0; }

void transom_log(const char* level, const char* hint, const char* detail) {
  char escaped[PATH_MAX];
  size_t length = 0;
  for (; *detail != '\0' && length + 3 <= sizeof escaped; ++detail) {
    if (*detail == '"' || *detail == '\\') escaped[length++] = '\\';
    escaped[length++] = (char)(iscntrl((unsigned char)*detail) ? ' ' : *detail);
  }
  escaped[length] = '\0';
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  dprintf(STDERR_FILENO, "transom: level=%s kind=setup rank=%d host=%s hint=\"%s %s\"\n", level,
          transom_launcher_rank(), host, hint, escaped);
}

void transom_give_up(const char* hint, const char* detail) {
  transom_log("error", hint, detail);
  transom_end_rank(EXIT_FAILURE);
}
