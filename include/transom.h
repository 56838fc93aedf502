/* Lets a program tell Transom's failures apart. It needs no library: a program that includes this
 * header still runs without Transom. */
#ifndef TRANSOM_H
#define TRANSOM_H

#include <mpi.h>
#include <string.h>

/* How MPI_Error_string starts for each failure. */
#define TRANSOM_TIMEOUT_TEXT "transom: timeout"
#define TRANSOM_TRANSPORT_ERROR_TEXT "transom: transport error"
#define TRANSOM_INVALID_KEY_TEXT "transom: invalid key"

enum transom_failure {
  TRANSOM_NO_FAILURE = 0, /* Success, misuse, or an error of the host MPI. */
  TRANSOM_TIMEOUT = 1,
  TRANSOM_TRANSPORT_ERROR = 2,
  TRANSOM_INVALID_KEY = 3
};

/* Which failure an MPI error code stands for. */
static inline enum transom_failure transom_failure_of(int code) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  if (MPI_Error_string(code, text, &length) != MPI_SUCCESS) return TRANSOM_NO_FAILURE;
  if (strstr(text, TRANSOM_TIMEOUT_TEXT) == text) return TRANSOM_TIMEOUT;
  if (strstr(text, TRANSOM_TRANSPORT_ERROR_TEXT) == text) return TRANSOM_TRANSPORT_ERROR;
  if (strstr(text, TRANSOM_INVALID_KEY_TEXT) == text) return TRANSOM_INVALID_KEY;
  return TRANSOM_NO_FAILURE;
}

#endif
