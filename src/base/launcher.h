/* What launchers tell a process, and how it makes them end a job. Valid C, for the interposition library. */
#pragma once

/* NOLINTBEGIN(modernize-*): C has none of it. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* The value of the first of these variables that is set, or else `otherwise`. The list ends with NULL. */
static inline int transom_first_number(const char* const* variables, int otherwise) {
  for (; *variables != NULL; ++variables) {
    const char* value = getenv(*variables);
    if (value != NULL) return (int)strtol(value, NULL, 10);
  }
  return otherwise;
}

/* Slurm's variables come last: under mpirun in an allocation, they describe its daemons. */
static inline int transom_launcher_rank(void) {
  const char* const variables[] = {"PMIX_RANK",   "PMI_RANK",     "OMPI_COMM_WORLD_RANK",
                                   "PALS_RANKID", "SLURM_PROCID", NULL};
  return transom_first_number(variables, 0);
}

static inline int transom_launcher_tasks(void) {
  const char* const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", NULL};
  return transom_first_number(variables, 1);
}

/* Ends this process where MPI_Abort cannot be called. Hydra ends the other ranks only for one that dies of a
 * signal: after a plain exit, they would wait for good. */
__attribute__((noreturn)) static inline void transom_end_rank(int status) {
  if (getenv("PMI_RANK") != NULL && transom_launcher_tasks() > 1) raise(SIGKILL);
  _exit(status);
}
/* NOLINTEND(modernize-*) */
