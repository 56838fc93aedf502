#include "osc/runtime.h"

#include "base/counters.h"

namespace transom::osc {

Runtime::Runtime(Settings settings, Host host)
    : settings_(std::move(settings)),
      host_(std::move(host)),
      executor_(tables_),
      engine_(settings_, host_.world_rank, executor_, host_.drive) {
  executor_.answer_through(engine_.streams());
  configure_log(settings_.log, host_.world_rank);
  if (logs(LogLevel::info)) counters.enable();
}

Runtime::~Runtime() {
  engine_.stop_threads();
  engine_.drain();
  log(LogLevel::info, "counters", counters.fields());
}

progress::Network& Runtime::open_network() {
  const std::lock_guard lock(setup_mutex_);
  progress::Network& network = engine_.serve_network();
  if (settings_.atomics == AtomicsChoice::provider && !atomics_) atomics_.emplace(network.endpoint());
  return network;
}

bool Runtime::publish_address() {
  const fabric::Name& name = open_network().endpoint().name();
  const std::lock_guard lock(setup_mutex_);
  if (!published_) published_ = host_.directory && host_.directory->publish(name);
  return *published_;
}

}  // namespace transom::osc
