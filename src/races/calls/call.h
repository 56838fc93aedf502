#pragma once

#include <atomic>

#include "races/checker/checker.h"

namespace transom::races {

class Call;

/// Runs with the checker's lock, and must forward the call once.
using Handler = int(Checker&, const Call&);

/// One of the library's entry points.
struct Entry {
  const char* symbol;
  Handler* handler;
  std::atomic<void*> next{nullptr};
};

/// A call of the program's. Its arguments are asked for by their positions in MPI's signature.
class Call {
 public:
  Call(Entry& entry, const Words& arguments) : entry_(entry), arguments_(arguments) {}

  /// As the program spells it, but never with PMPI_.
  [[nodiscard]] const char* name() const noexcept { return entry_.symbol + (*entry_.symbol == 'P' ? 1 : 0); }

  [[nodiscard]] Word word(int at) const noexcept { return arguments_[at]; }
  [[nodiscard]] Word handle(int at) const noexcept { return abi.handle(word(at)); }
  [[nodiscard]] int integer(int at) const noexcept { return static_cast<int>(word(at)); }
  [[nodiscard]] Address address(int at) const noexcept { return static_cast<Address>(word(at)); }
  /// An int, or an MPI_Count in a large-count call.
  [[nodiscard]] std::int64_t count(int at) const noexcept {
    return std::string_view(entry_.symbol).ends_with("_c") ? address(at) : integer(at);
  }
  template <class Value>
  [[nodiscard]] Value* pointer(int at) const noexcept {
    return reinterpret_cast<Value*>(word(at));
  }

  /// The same call with one argument replaced.
  [[nodiscard]] Call with(int at, const void* argument) const noexcept {
    Call other = *this;
    other.arguments_[at] = reinterpret_cast<Word>(argument);
    return other;
  }
  /// The same call, with `spare` in place of MPI_STATUS_IGNORE.
  [[nodiscard]] Call with_status(int at, void* spare) const noexcept {
    return word(at) == abi.MPI_STATUS_IGNORE ? with(at, spare) : *this;
  }

  /// Passes the call on to Transom or the host MPI.
  [[nodiscard]] int pass() const;
  /// Likewise for a handler, whose lock is let go of meanwhile.
  [[nodiscard]] int forward() const {
    const Unlocked unlocked;
    return pass();
  }

 private:
  Entry& entry_;
  Words arguments_;
};

/// What an entry point does. Those that start or end MPI have no handler, but a function of their own.
int intercept(Entry& entry, const Words& arguments, const void* caller);
int intercept_init(Entry& entry, const Words& arguments, const void* caller);
int intercept_session_init(Entry& entry, const Words& arguments, const void* caller);
int intercept_finalize(Entry& entry, const Words& arguments, const void* caller);

/// The calling thread's stack, which also tells the places apart whose loads and stores are watched next.
StackId current_site() noexcept;

}  // namespace transom::races
