#include "races/calls/two_sided.h"

#include "races/calls/requests.h"

namespace transom::races {
namespace {

using Envelope = Communicator::Envelope;
using Comm = std::shared_ptr<Communicator>;

Envelope envelope_at(const Call& call, int at) { return {call.integer(at), call.integer(at + 1)}; }
Envelope envelope_in(const void* status) { return {abi.source_in(status), abi.tag_in(status)}; }

/// Each send begins with its buffer, count, datatype, destination and tag.
void begin_send(Checker& checker, const Call& call, const Communicator& comm) {
  const RunList* list =
      checker.windows.all().empty() || call.integer(3) < 0 ? nullptr : runs_of(call.handle(2), call.count(1));
  Access access;
  if (list != nullptr) access.shape = Shape(std::span(list->runs).first(list->count), call.address(0));
  if (list != nullptr && touch_log.may_matter(access.shape.bounds())) {
    access.call = FixedText<32>::of(call.name());
    access.site = current_site();
    access.role = Role::program;
    access.begin = checker.timeline.begin();
    access.end = checker.timeline.end();
    checker.memory.touch(std::move(access));
  }
  checker.messages.sending(comm, call.integer(3), call.integer(4));
}

int end_send(Checker& checker, int code) {
  if (code == abi.MPI_SUCCESS) return code;
  checker.messages.send_has_failed();
  checker.stop_following(Tally::unmatched_messages, /*for_good=*/true);
  return code;
}

enum class Form : std::uint8_t { blocking, immediate, persistent };

int send(Checker& checker, const Call& call, Form form, bool synchronous) {
  const Comm comm = checker.communicators.find(call.handle(5));
  if (comm && form != Form::persistent) begin_send(checker, call, *comm);
  const int code = end_send(checker, call.forward());
  if (!comm || code != abi.MPI_SUCCESS || (form != Form::persistent && !synchronous)) return code;
  const auto [destination, tag] = envelope_at(call, 3);
  Follower follower{[&checker, comm, synchronous, destination = destination](Follower::Outcome outcome,
                                                                             const void* /*status*/) {
    if (synchronous && outcome == Follower::Outcome::done) checker.messages.was_matched(*comm, destination);
  }};
  if (form == Form::persistent) {
    follower.on_start = [&checker, comm, destination = destination, tag = tag] {
      checker.messages.sending(*comm, destination, tag);
    };
  }
  if (form == Form::blocking) {
    follower.on_end(Follower::Outcome::done, nullptr);
  } else {
    follow_request(call.word(6), std::move(follower));
  }
  return code;
}

struct Receiving {
  int envelope_at;
  int comm_at;
  int status_at;
  int flag_at = -1;
  bool peeks = false;
  bool sends = false;
};

/// A receive or a probe that returns a status.
int receive(Checker& checker, const Call& original, const Receiving& how) {
  const Comm comm = checker.communicators.find(original.handle(how.comm_at));
  if (!comm) return original.forward();
  if (how.sends) begin_send(checker, original, *comm);
  StatusSlot spare{};
  const Call call = original.with_status(how.status_at, &spare);
  const std::uint64_t number = checker.messages.posting(*comm, envelope_at(call, how.envelope_at));
  const int code = how.sends ? end_send(checker, call.forward()) : call.forward();
  if (code != abi.MPI_SUCCESS) {
    checker.messages.lost(*comm, number);
  } else if (how.flag_at >= 0 && *call.pointer<int>(how.flag_at) == 0) {
    Messages::took_nothing(*comm, number);
  } else {
    checker.messages.received(*comm, number, envelope_in(call.pointer<void>(how.status_at)), how.peeks);
  }
  return code;
}

/// One that returns a request, right after the communicator. MPICH leaves the status of MPI_Isendrecv empty.
int receive_later(Checker& checker, const Call& call, int envelope_index, int comm_at, Form form,
                  bool sends) {
  const Comm comm = checker.communicators.find(call.handle(comm_at));
  if (!comm) return call.forward();
  if (sends) begin_send(checker, call, *comm);
  const Envelope wanted = envelope_at(call, envelope_index);
  if (wanted.source == abi.MPI_PROC_NULL) return call.forward();
  const auto number = std::make_shared<std::uint64_t>();
  const auto post = [&checker, comm, wanted, number] { *number = checker.messages.posting(*comm, wanted); };
  if (form != Form::persistent) post();
  const int code = sends ? end_send(checker, call.forward()) : call.forward();
  if (code != abi.MPI_SUCCESS) return Messages::took_nothing(*comm, *number), code;
  Follower follower{[&checker, comm, wanted, number, sends](Follower::Outcome outcome, const void* status) {
    const bool wild = wanted.source == abi.MPI_ANY_SOURCE || wanted.tag == abi.MPI_ANY_TAG;
    if (outcome != Follower::Outcome::done || (sends && wild)) return checker.messages.lost(*comm, *number);
    int cancelled = 0;
    if (!sends) races::call<"PMPI_Test_cancelled">(status, &cancelled);
    if (cancelled != 0) return Messages::took_nothing(*comm, *number);
    checker.messages.received(*comm, *number, sends ? wanted : envelope_in(status));
  }};
  if (form == Form::persistent) follower.on_start = post;
  follow_request(call.word(comm_at + 1), std::move(follower));
  return code;
}

}  // namespace

int on_send(Checker& checker, const Call& call) { return send(checker, call, Form::blocking, false); }
int on_ssend(Checker& checker, const Call& call) { return send(checker, call, Form::blocking, true); }
int on_isend(Checker& checker, const Call& call) { return send(checker, call, Form::immediate, false); }
int on_issend(Checker& checker, const Call& call) { return send(checker, call, Form::immediate, true); }
int on_send_init(Checker& checker, const Call& call) { return send(checker, call, Form::persistent, false); }
int on_ssend_init(Checker& checker, const Call& call) { return send(checker, call, Form::persistent, true); }

int on_recv(Checker& checker, const Call& call) {
  return receive(checker, call, {.envelope_at = 3, .comm_at = 5, .status_at = 6});
}
int on_sendrecv(Checker& checker, const Call& call) {
  return receive(checker, call, {.envelope_at = 8, .comm_at = 10, .status_at = 11, .sends = true});
}
int on_sendrecv_replace(Checker& checker, const Call& call) {
  return receive(checker, call, {.envelope_at = 5, .comm_at = 7, .status_at = 8, .sends = true});
}
int on_probe(Checker& checker, const Call& call) {
  return receive(checker, call, {.envelope_at = 0, .comm_at = 2, .status_at = 3, .peeks = true});
}
int on_iprobe(Checker& checker, const Call& call) {
  return receive(checker, call,
                 {.envelope_at = 0, .comm_at = 2, .status_at = 4, .flag_at = 3, .peeks = true});
}
int on_mprobe(Checker& checker, const Call& call) {
  return receive(checker, call, {.envelope_at = 0, .comm_at = 2, .status_at = 4});
}
int on_improbe(Checker& checker, const Call& call) {
  return receive(checker, call, {.envelope_at = 0, .comm_at = 2, .status_at = 5, .flag_at = 3});
}
int on_mrecv(Checker& checker, const Call& call) {
  checker.messages.receiving();
  return call.forward();
}

int on_irecv(Checker& checker, const Call& call) {
  return receive_later(checker, call, 3, 5, Form::immediate, false);
}
int on_recv_init(Checker& checker, const Call& call) {
  return receive_later(checker, call, 3, 5, Form::persistent, false);
}
int on_isendrecv(Checker& checker, const Call& call) {
  return receive_later(checker, call, 8, 10, Form::immediate, true);
}
int on_isendrecv_replace(Checker& checker, const Call& call) {
  return receive_later(checker, call, 5, 7, Form::immediate, true);
}

int on_partitioned(Checker& checker, const Call& call) {
  checker.stop_following(Tally::partitioned_messages, /*for_good=*/true);
  return call.forward();
}

}  // namespace transom::races
