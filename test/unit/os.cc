// What Transom asks of the operating system and the dynamic linker.

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <thread>

#include "os/symbol_table.h"
#include "os/thread.h"

extern "C" [[gnu::noinline, gnu::used]] int transom_test_private_function() { return 42; }

namespace transom {
namespace {

TEST_CASE("a symbol table finds a function that is not exported, and no other") {
  SymbolTable symbols(reinterpret_cast<const void*>(transom_test_private_function));
  CHECK(symbols.function("transom_test_private_function") ==
        reinterpret_cast<void*>(transom_test_private_function));
  CHECK_FALSE(symbols.has("transom_test_private"));
  CHECK(symbols.function("getpid") == nullptr);
  CHECK_FALSE(SymbolTable(nullptr).has("transom_test_private_function"));
}

TEST_CASE("a thread that asks for a short slice keeps its priority") {
  using Attributes = std::array<std::uint64_t, 6>;
  constexpr std::size_t kPriorities = 2;
  constexpr std::size_t kSlice = 3;
  Attributes before{};
  Attributes after{};
  std::thread([&] {
    ::setpriority(PRIO_PROCESS, ::gettid(), 19);
    ::syscall(SYS_sched_getattr, 0, before.data(), sizeof before, 0);
    ask_for_short_slice();
    ::syscall(SYS_sched_getattr, 0, after.data(), sizeof after, 0);
  }).join();
  CHECK(after[kPriorities] == before[kPriorities]);
  CHECK(after[kSlice] == (before[kSlice] != 0 ? 100'000 : 0));  // Older kernels have no such slices.
}

}  // namespace
}  // namespace transom
