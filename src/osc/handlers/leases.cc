#include "osc/handlers/leases.h"

namespace transom::osc {

void grant_lease(progress::Streams& streams, const Sender& sender, const LeaseRequest& request,
                 LeaseKey wanted) {
  Exposure& exposure = *sender.exposure;
  const Bounds bounds = request.bounds;
  progress::Network* network = streams.network();
  const bool with_key = wanted != LeaseKey::none;
  const std::optional<MemoryLocation> on_gpu = exposure.gpu_regions.find(bounds);
  const auto device = on_gpu ? on_gpu->device() : std::nullopt;
  Lease lease;
  if (exposure.attachments && bounds.begin < bounds.end && exposure.attachments->hold(bounds) &&
      (!with_key || network != nullptr) &&
      (!on_gpu || (device && wanted == LeaseKey::any && network->traits().device_memory))) {
    // If the provider has no key to give, the origin falls back to frames.
    const auto failure = capture_error([&] {
      auto registration = with_key
                              ? network->registry().expose({pointer_to(bounds.begin), bounds.bytes(), device},
                                                           sender.selection.window, mr::KeyUse::lease)
                              : nullptr;
      if (registration) (lease.key = registration->key()).note(trace::KeyStep::published);
      lease.handle = exposure.leases.insert(
          {&sender.peer, static_cast<int>(sender.selection.rank), bounds, std::move(registration)});
    });
    if (failure) log(LogLevel::info, "key", sender.peer.fields().add("hint", failure->what()));
  }
  store(append_data(streams, sender.peer, request.read, sizeof lease), lease);
}

}  // namespace transom::osc
