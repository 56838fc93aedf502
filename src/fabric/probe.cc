#include "fabric/probe.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace transom::fabric {

Probe::~Probe() {
  if (socket_ >= 0) ::close(socket_);
}

int Probe::start() noexcept {
  sockaddr_storage address{};
  std::memcpy(&address, name_.bytes.data(), name_.length);
  if (address.ss_family != AF_INET && address.ss_family != AF_INET6) return EAFNOSUPPORT;
  socket_ = ::socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket_ >= 0 && ::connect(socket_, reinterpret_cast<sockaddr*>(&address), name_.length) == 0) return 0;
  return errno;
}

int Probe::finish(int error) noexcept {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
  // The connections of a stopped peer pile up in its backlog.
  next_ = Clock::now() + std::exchange(gap_, 2 * gap_);
  return error;
}

int Probe::verdict() noexcept {
  if (socket_ < 0) {
    if (Clock::now() < next_) return 0;
    if (const int error = start(); error != EINPROGRESS) return finish(error);
  }
  if (pollfd answer{socket_, POLLOUT, 0}; ::poll(&answer, 1, 0) != 1) return 0;
  int error = 0;
  socklen_t bytes = sizeof error;
  ::getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error, &bytes);
  return finish(error);
}

}  // namespace transom::fabric
