#include "osc/context/runtime.h"

#include "telemetry/statistics.h"
#include "telemetry/trace.h"

namespace transom::osc {

Runtime::Runtime(Settings settings, Host host)
    : settings_(std::move(settings)),
      host_(std::move(host)),
      engine_(settings_, host_.world_rank,
              host_.launcher ? static_cast<std::uint32_t>(host_.launcher->job()) : 0, host_.heap->arena(),
              host_.drive) {
  dispatcher_.emplace(tables_, engine_.streams());
  configure_log(settings_.log, host_.world_rank);
  if (logs(LogLevel::info)) counters.enable();
  if (settings_.stats) statistics().enable();
  if (!settings_.trace.empty()) start_trace();
  if (!host_.launcher) return;
  host_.launcher->watch([this](std::uint32_t rank) { engine_.note_death(static_cast<std::int32_t>(rank)); });
}

Runtime::~Runtime() {
  if (host_.launcher) host_.launcher->watch({});
  engine_.shut_down();
  log(LogLevel::info, "counters", counters.fields());
  trace::recorder.close();
}

/// A trace that cannot be opened only gets a warning: the job matters more.
void Runtime::start_trace() const {
  const auto failure = capture_error([this] {
    trace::recorder.open(settings_.trace, settings_.trace_bytes, host_.world_rank, host_.world_size);
  });
  if (!failure) return counters.enable_attribution();
  log(LogLevel::warn, "setup",
      Fields().add("hint", concat("TRANSOM_TRACE: ", failure->what(), "; this rank is not traced")));
}

progress::Network& Runtime::use_network(std::unique_ptr<progress::Network> opened) {
  TRANSOM_ASSERT(engine_unlocked());
  const std::lock_guard lock(setup_mutex_);
  progress::Network& network = engine_.serve_network(std::move(opened));
  const bool demanded = settings_.atomics == AtomicsChoice::provider;
  if (!atomics_ && (demanded || network.traits().atomics))
    atomics_.emplace(network.domain().endpoint(), demanded);
  if (settings_.locks == LocksChoice::provider && !(atomics_ && atomics_->limit(Element::u64) != 0)) {
    fail(Errc::setup, "TRANSOM_LOCKS=provider, but ", network.traits().provider,
         " has no 64-bit atomics on its NIC; emulated ones need TRANSOM_ATOMICS=provider");
  }
  return network;
}

}  // namespace transom::osc
