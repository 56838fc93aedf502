/* Many windows, and many regions in one window.
 *
 * usage: mpiexec -n 2 scale churn|live|attach [COUNT]
 *   churn    create, use and free COUNT windows in turn (default 5000)
 *   live     create COUNT windows, use each, then free them all (default 2000)
 *   attach   attach COUNT regions to a dynamic window and read each one (default 20000)
 *
 * Reports the time per item and rank 0's growth in resident memory; churn leaves the first
 * tenth of its windows out of that growth, so that what remains is a leak.
 */
#include "stress.h"

enum { CHURN, LIVE, ATTACH, REGION_WORDS = 8, REGION_STRIDE = 64 };
static const char* const modes[] = {"churn", "live", "attach", NULL};
static const long default_counts[] = {5000, 2000, 20000};

static int peer;
static long wrong;

static int64_t value_of(int owner, long item) { return 2 * item + owner + 1; }

static MPI_Win expose(int64_t* word, long item) {
  MPI_Win win;
  *word = value_of(rank, item);
  MUST(MPI_Win_create(word, sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
  MUST(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  return win;
}

static void check_peer(MPI_Win win, MPI_Aint where, long item) {
  int64_t got = 0;
  MUST(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win));
  MUST(MPI_Get(&got, 1, MPI_INT64_T, peer, where, 1, MPI_INT64_T, win));
  MUST(MPI_Win_unlock(peer, win));
  if (got != value_of(peer, item) && wrong++ < 3)
    printf("rank %d: item %ld: read %lld, expected %lld\n", rank, item, (long long)got,
           (long long)value_of(peer, item));
}

/* Each mode gives its growth in resident memory, in MiB. */
static double churn(long count) {
  static int64_t word;
  double before = 0;
  for (long i = 0; i < count; steps_done = ++i) {
    if (i == count / 10) before = status_mib("VmRSS:");
    MPI_Win win = expose(&word, i);
    check_peer(win, 0, i);
    MUST(MPI_Win_free(&win));
  }
  return status_mib("VmRSS:") - before;
}

/* Without the libraries' code. All processes share that, and the kernel decides how much of it one touch
 * maps. */
static double own_mib(void) { return status_mib("RssAnon:") + status_mib("RssShmem:"); }

static double live(long count) {
  MPI_Win* wins = calloc(count, sizeof(MPI_Win));
  int64_t* words = calloc(count, sizeof *words);
  const double before = own_mib();
  for (long i = 0; i < count; steps_done = ++i) wins[i] = expose(&words[i], i);
  for (long i = 0; i < count; i++) check_peer(wins[i], 0, i);
  const double growth = own_mib() - before;
  for (long i = 0; i < count; i++) MUST(MPI_Win_free(&wins[i]));
  free(words);
  free(wins);
  return growth;
}

static double attach(long count) {
  int64_t(*regions)[REGION_STRIDE] = calloc(count, sizeof *regions);
  MPI_Aint base;
  MPI_Win win;
  for (long i = 0; i < count; i++) regions[i][0] = value_of(rank, i);
  MUST(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
  MUST(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  double before = status_mib("VmRSS:");
  for (long i = 0; i < count; steps_done = ++i)
    MUST(MPI_Win_attach(win, regions[i], REGION_WORDS * sizeof(int64_t)));
  MPI_Get_address(regions, &base);
  MUST(MPI_Sendrecv_replace(&base, 1, MPI_AINT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  for (long i = 0; i < count; i++, steps_done++) check_peer(win, base + i * sizeof *regions, i);
  double growth = status_mib("VmRSS:") - before;
  MUST(MPI_Barrier(MPI_COMM_WORLD));
  for (long i = 0; i < count; i++) MUST(MPI_Win_detach(win, regions[i]));
  MUST(MPI_Win_free(&win));
  free(regions);
  return growth;
}

int main(int argc, char** argv) {
  start_mpi(&argc, &argv);
  int mode = choice(argv[1], modes);
  long count = mode < 0 ? 0 : argc > 2 ? atol(argv[2]) : default_counts[mode];
  require(ranks == 2 && count > 0, "mpiexec -n 2 scale churn|live|attach [COUNT]");
  peer = 1 - rank;
  start_watchdog(25);

  double growth = mode == CHURN ? churn(count) : mode == LIVE ? live(count) : attach(count);
  double elapsed = now() - watch_started;
  MUST(MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD));
  if (rank == 0)
    printf("outcome=%s count=%ld wrong_reads=%ld rss_growth_mib=%.1f us_per_item=%.0f\n",
           wrong ? "wrong" : "ok", count, wrong, growth, 1e6 * elapsed / count);
  MUST(MPI_Finalize());
  return wrong ? EXIT_WRONG : 0;
}
