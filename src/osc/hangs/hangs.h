#pragma once

#include "osc/hangs/collective_watch.h"
#include "osc/hangs/poll_detector.h"

namespace transom::osc {

/// Owns the parts that tell the user where a job hangs. One for each Runtime, which it joins; it must outlive
/// the windows.
class Hangs final : private Observer {
 public:
  explicit Hangs(Runtime& runtime);
  Hangs(const Hangs&) = delete;
  Hangs& operator=(const Hangs&) = delete;
  ~Hangs();

  /// For each communicator's first window.
  void add(const Directory::Comm& comm);

 private:
  void on_message(progress::Peer& from, Bytes message) override { server.on_message(from, message); }
  void on_tick() override;

  Runtime& runtime_;

 public:
  Directory directory;
  LocationServer server{runtime_};
  LocationClient client{runtime_, directory, server};
  StallReporter reporter{runtime_, directory, client, server.worker};
  CollectiveWatch collectives{runtime_, server, client, reporter};
  PollDetector polls{runtime_.settings(), client, reporter};
};

}  // namespace transom::osc
