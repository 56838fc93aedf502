/* Does a job survive a metrics scraper connecting to its TCP ports?
 *
 * usage: mpiexec -n 2 stray_connection none|idle|http|random early|midrun
 *   none     control: count the ports, connect to nothing
 *   idle     connect, send nothing and stay connected
 *   http     connect, send an HTTP GET request and stay connected
 *   random   connect, send random bytes and stay connected
 *   early    before the first RMA operation: after MPI_Init, and to new ports after MPI_Win_create
 *   midrun   halfway through 200 rounds of lock, accumulate, unlock
 *
 * Each rank connects only to sockets that its own process began listening on after it started,
 * and only on private test hosts (rank r on host h<r+1>).
 */
#include <sys/socket.h>
#include "stress.h"

enum { MAX_FD = 1024, ROUNDS = 200 };
enum { NONE, IDLE, HTTP, RANDOM };
enum { EARLY, MIDRUN };
static const char *const kinds[] = {"none", "idle", "http", "random", NULL}, *const moments[] = {
                                                                                 "early", "midrun", NULL};
static const char request[] =
    "GET /metrics HTTP/1.1\r\nHost: localhost\r\nUser-Agent: Prometheus/2.53.0\r\n"
    "Accept: text/plain;version=0.0.4\r\nAccept-Encoding: gzip\r\n\r\n";

union address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
};

/* If fd is a listening TCP socket, gives the local address that reaches it. */
static bool listens_at(int fd, union address* address) {
  int listening = 0;
  if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening}) || !listening ||
      getsockname(fd, &address->any, &(socklen_t){sizeof *address}))
    return false;
  if (address->any.sa_family == AF_INET && address->v4.sin_addr.s_addr == htonl(INADDR_ANY))
    address->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr))
    address->v6.sin6_addr = in6addr_loopback;
  return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

/* Visits the listening sockets that no earlier call has seen; gives their number. */
static int visit_new_ports(int kind) {
  static bool seen[MAX_FD];
  int visited = 0;
  for (int fd = 0; fd < MAX_FD; fd++) {
    union address address;
    if (seen[fd] || !listens_at(fd, &address)) continue;
    seen[fd] = true;
    visited++;
    if (kind == NONE) continue;
    int client = socket(address.any.sa_family, SOCK_STREAM, 0);
    if (connect(client, &address.any, sizeof address) ||
        (kind == HTTP && send(client, request, sizeof request - 1, MSG_NOSIGNAL) < 0))
      perror("stray_connection");
    if (kind == RANDOM) {
      unsigned char noise[4096];
      for (size_t i = 0; i < sizeof noise; i++) noise[i] = (unsigned char)random();
      send(client, noise, 1 + random() % sizeof noise, MSG_NOSIGNAL);
    }
  }
  return visited;
}

int main(int argc, char** argv) {
  visit_new_ports(NONE); /* sockets inherited from the launcher are not ours */
  start_mpi(&argc, &argv);
  int kind = choice(argv[1], kinds), moment = argc > 2 ? choice(argv[2], moments) : -1;
  require(ranks == 2 && kind >= 0 && moment >= 0,
          "mpiexec -n 2 stray_connection none|idle|http|random early|midrun");
  if (!on_test_host(rank + 1)) {
    fprintf(stderr, "stray_connection: rank %d must be on the private test host h%d\n", rank, rank + 1);
    MPI_Abort(MPI_COMM_WORLD, EXIT_USAGE);
  }
  start_watchdog(12);

  int ports = 0, peer = 1 - rank;
  int64_t *sum, one = 1;
  /* Random bytes go only to the ports that come with the window: the host's own may not survive them. */
  if (moment == EARLY || kind == RANDOM) ports += visit_new_ports(kind == RANDOM ? NONE : kind);
  MPI_Win win = word_window(1, &sum);
  if (moment == EARLY) ports += visit_new_ports(kind);
  double worst = 0;
  for (int round = 0; round < ROUNDS; steps_done = ++round) {
    if (moment == MIDRUN && round == ROUNDS / 2) ports += visit_new_ports(kind);
    double start = now();
    MUST(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win));
    MUST(MPI_Accumulate(&one, 1, MPI_INT64_T, peer, 0, 1, MPI_INT64_T, MPI_SUM, win));
    MUST(MPI_Win_unlock(peer, win));
    MUST(MPI_Barrier(MPI_COMM_WORLD));
    if (now() - start > worst) worst = now() - start;
    pause_for(0.002);
  }

  int wrong = own_word(win, sum) != ROUNDS;
  MUST(MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
  MUST(MPI_Win_free(&win));
  MUST(MPI_Finalize());
  if (rank == 0)
    printf("outcome=%s ports=%d worst_round_ms=%.0f seconds=%.2f\n", wrong ? "wrong" : "ok", ports,
           1e3 * worst, now() - watch_started);
  return wrong ? EXIT_WRONG : 0;
}
