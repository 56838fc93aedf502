#include "races/calls/requests.h"

namespace transom::races {
namespace {

using Outcome = Follower::Outcome;

struct Followed {
  Follower follower;
  std::uint64_t serial;
  bool active;
};

/// A request's handle, and where the program first had it. Requests that are complete from the start may all
/// have the same handle.
using RequestKey = std::pair<Word, Word>;

struct RequestTable {
  std::multimap<RequestKey, Followed> followed;
  std::uint64_t last_serial = 0;
};

RequestTable& request_table() {
  static auto& only = *new RequestTable;
  return only;
}

/// Those that the request at `key` may stand for. A later serial is another thread's, which has got the
/// handle anew.
auto matching(const RequestKey& key, std::uint64_t last_serial) {
  auto& followed = request_table().followed;
  std::vector<std::remove_reference_t<decltype(followed)>::iterator> found;
  const auto collect = [&](auto next, auto end) {
    for (; next != end; ++next) {
      if (next->second.serial <= last_serial) found.push_back(next);
    }
  };
  std::apply(collect, followed.equal_range(key));
  if (found.empty())
    collect(followed.lower_bound({key.first, 0}), followed.upper_bound({key.first, UINTPTR_MAX}));
  return found;
}

void end_request(const RequestKey& key, std::uint64_t last_serial, Outcome outcome, const void* status) {
  // Taken out first, since a follower may let go of the lock.
  std::vector<std::function<void(Outcome, const void*)>> steps;
  for (const auto& entry : matching(key, last_serial)) {
    Followed& followed = entry->second;
    if (std::exchange(followed.active, false)) steps.push_back(followed.follower.on_end);
    if (!followed.follower.on_start || outcome == Outcome::abandoned) request_table().followed.erase(entry);
  }
  for (const auto& step : steps) step(outcome, status);
}

RequestKey key_at(Word array, int index) {
  return {abi.handle_at(array, index), array + index * abi.handle_bytes};
}

/// One call that may complete requests, whose handles it overwrites.
class Completion {
 public:
  Completion(const Call& call, Word array, int count, int status_at, int statuses) : array_(array) {
    const bool wanted = !request_table().followed.empty() && array != 0;
    for (int index = 0; wanted && index < count; ++index) keys_.push_back(key_at(array, index));
    if (!keys_.empty() && call.word(status_at) == abi.MPI_STATUS_IGNORE) spare_.resize(statuses);
    const Call with_status = spare_.empty() ? call : call.with(status_at, spare_.data());
    statuses_ = with_status.pointer<const std::byte>(status_at);
    code_ = with_status.forward();
  }

  [[nodiscard]] bool succeeded() const noexcept { return code_ == abi.MPI_SUCCESS && !keys_.empty(); }

  void done(int index, int status) const {
    if (index >= 0 && index < std::ssize(keys_))
      end_request(keys_[index], serial_, Outcome::done, statuses_ + status * abi.status_bytes);
  }

  /// After an error, only the handles tell which requests have ended.
  [[nodiscard]] int code() const {
    for (int index = 0; code_ != abi.MPI_SUCCESS && index < std::ssize(keys_); ++index) {
      if (key_at(array_, index) != keys_[index]) end_request(keys_[index], serial_, Outcome::failed, nullptr);
    }
    return code_;
  }

 private:
  Word array_;
  std::uint64_t serial_ = request_table().last_serial;
  std::vector<RequestKey> keys_;
  std::vector<StatusSlot> spare_;
  const std::byte* statuses_;
  int code_;
};

int complete_any(const Call& call, int status_at) {
  const Completion completion(call, call.word(1), call.integer(0), status_at, 1);
  if (completion.succeeded()) completion.done(*call.pointer<int>(2), 0);
  return completion.code();
}

int complete_all(const Call& call, Word array, int count, const int* flag, int status_at) {
  const Completion completion(call, array, count, status_at, count);
  for (int index = 0; completion.succeeded() && (flag == nullptr || *flag != 0) && index < count; ++index)
    completion.done(index, index);
  return completion.code();
}

int start_all(const Call& call, Word array, int count) {
  for (int index = 0; array != 0 && index < count; ++index) {
    for (const auto& entry : matching(key_at(array, index), UINT64_MAX)) {
      Followed& followed = entry->second;
      if (followed.follower.on_start && !std::exchange(followed.active, true)) followed.follower.on_start();
    }
  }
  return call.forward();
}

}  // namespace

void follow_request(Word request, Follower follower) {
  RequestTable& table = request_table();
  const bool active = !follower.on_start;
  table.followed.emplace(key_at(request, 0), Followed{std::move(follower), ++table.last_serial, active});
}

int on_wait(Checker& /*checker*/, const Call& call) {
  return complete_all(call, call.word(0), 1, nullptr, 1);
}

int on_test(Checker& /*checker*/, const Call& call) {
  return complete_all(call, call.word(0), 1, call.pointer<int>(1), 2);
}

int on_get_status(Checker& /*checker*/, const Call& call) {
  const HandleSlot request = call.handle(0);
  return complete_all(call, reinterpret_cast<Word>(&request), 1, call.pointer<int>(1), 2);
}

int on_wait_any(Checker& /*checker*/, const Call& call) { return complete_any(call, 3); }

int on_test_any(Checker& /*checker*/, const Call& call) { return complete_any(call, 4); }

int on_wait_all(Checker& /*checker*/, const Call& call) {
  return complete_all(call, call.word(1), call.integer(0), nullptr, 2);
}

int on_test_all(Checker& /*checker*/, const Call& call) {
  return complete_all(call, call.word(1), call.integer(0), call.pointer<int>(2), 3);
}

int on_some(Checker& /*checker*/, const Call& call) {
  const Completion completion(call, call.word(1), call.integer(0), 4, call.integer(0));
  for (int i = 0; completion.succeeded() && i < *call.pointer<int>(2); ++i)
    completion.done(call.pointer<int>(3)[i], i);
  return completion.code();
}

int on_start(Checker& /*checker*/, const Call& call) { return start_all(call, call.word(0), 1); }

int on_start_all(Checker& /*checker*/, const Call& call) {
  return start_all(call, call.word(1), call.integer(0));
}

int on_request_free(Checker& /*checker*/, const Call& call) {
  if (call.word(0) != 0) end_request(key_at(call.word(0), 0), UINT64_MAX, Outcome::abandoned, nullptr);
  return call.forward();
}

}  // namespace transom::races
