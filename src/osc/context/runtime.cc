#include "osc/context/runtime.h"

#include "telemetry/statistics.h"
#include "telemetry/trace.h"

namespace transom::osc {

Runtime::Runtime(Settings settings, Host host)
    : settings_(std::move(settings)),
      host_(std::move(host)),
      dispatcher_(tables_),
      engine_(settings_, host_.world_rank,
              host_.launcher ? static_cast<std::uint32_t>(host_.launcher->job()) : 0, dispatcher_,
              host_.drive) {
  dispatcher_.reply_through(engine_.streams());
  configure_log(settings_.log, host_.world_rank);
  if (logs(LogLevel::info)) counters.enable();
  if (settings_.stats) statistics().enable();
  if (!settings_.trace.empty()) start_trace();
  if (!host_.launcher) return;
  host_.launcher->watch([this](std::uint32_t rank) {
    engine_.watchdog().note_death(engine_.node().proc().job, static_cast<std::int32_t>(rank));
  });
}

Runtime::~Runtime() {
  if (host_.launcher) host_.launcher->watch({});
  engine_.stop_threads();
  engine_.drain();
  log(LogLevel::info, "counters", counters.fields());
  trace::recorder.close();
}

/// The job matters more than its trace.
void Runtime::start_trace() const {
  const auto failure = capture_error([this] {
    trace::recorder.open(settings_.trace, settings_.trace_bytes, host_.world_rank, host_.world_size);
  });
  if (!failure) return counters.enable();
  log(LogLevel::warn, "setup",
      Fields().add("hint", concat("TRANSOM_TRACE: ", failure->what(), "; this rank is not traced")));
}

progress::Network& Runtime::use_network(std::unique_ptr<progress::Network> opened) {
  const std::lock_guard lock(setup_mutex_);
  progress::Network& network = engine_.serve_network(std::move(opened));
  const bool demanded = settings_.atomics == AtomicsChoice::provider;
  if (!atomics_ && (demanded || network.traits().atomics))
    atomics_.emplace(network.domain().endpoint(), demanded);
  return network;
}

}  // namespace transom::osc
