#pragma once

#include "base/clock.h"
#include "fabric/api/types.h"

namespace transom::fabric {

/// Asks a peer's kernel whether its endpoint is still open, by connecting to the port on which a provider
/// over TCP listens. A probe sends nothing, and never blocks.
class Probe {
 public:
  explicit Probe(const Name& name) noexcept : name_(name) {}
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe();

  /// ECONNREFUSED if the endpoint is gone, zero if it is open or the answer has yet to come, or another error
  /// if the question could not be put. Each call takes a step; after an answer the probe asks again, at
  /// doubling intervals.
  int verdict() noexcept;

 private:
  int start() noexcept;
  int finish(int error) noexcept;

  const Name name_;
  int socket_ = -1;
  Time next_;
  Duration gap_ = std::chrono::seconds(1);
};

}  // namespace transom::fabric
