#include "osc/hangs/hangs.h"

namespace transom::osc {

Hangs::Hangs(Runtime& runtime) : runtime_(runtime) {
  const Lock lock = runtime_.engine().lock();
  runtime_.hangs = this;
  runtime_.dispatcher().set_observer(this);
}

Hangs::~Hangs() {
  {
    const Lock lock = runtime_.engine().lock();
    runtime_.dispatcher().set_observer(nullptr);
  }
  client.stop();
  reporter.finish();
  server.trace_sites();
  server.worker.finish();
}

/// The thread is started now, since a progress thread must not wait for a program that is stuck in dlopen.
void Hangs::add(const Directory::Comm& comm) {
  directory.add(comm);
  if (comm->size() > 1) server.worker.start();
}

void Hangs::on_tick() {
  collectives.tick();
  polls.tick(runtime_.engine().watchdog().awake());
  server.trace_sites();
}

}  // namespace transom::osc
