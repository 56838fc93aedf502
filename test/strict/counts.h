/* What the strict provider has seen in this process, for tests that hold Transom to a number. */
#ifndef STRICT_COUNTS_H
#define STRICT_COUNTS_H

struct strict_counts {  // NOLINT(readability-identifier-naming): C programs include this.
  /* Posts that were accepted. Only a send needs the target's processor. */
  long sends, writes, reads, atomics;
  long registrations;
  /* Times that something came from another process after this one had posted. */
  long round_trips;
};

#ifdef __cplusplus
extern "C"
#endif
    struct strict_counts
    strict_read_counts(void);

#endif
