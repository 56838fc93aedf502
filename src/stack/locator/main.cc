// locator PID stacks 'ADDRESS...'...   a line for each stack of return addresses
// locator PID thread ID NAME_AT        a line for that thread; NAME_AT points to the name of its last window
// call locator PID threads ID NAME_AT       the same, or for another thread if only that is in an MPI call
//
// A line has the MPI call, a tab, and the place in the program. Numbers are decimal.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "base/text.h"
#include "stack/locator/frames.h"

namespace transom::locator {
namespace {

constexpr unsigned kMaxSeconds = 20;
constexpr int kMaxThreads = 32;

void limit_time() {
  sigset_t none;
  ::sigemptyset(&none);
  std::ignore = std::signal(SIGALRM, SIG_DFL);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::alarm(kMaxSeconds);
}

void print(Place place) {
  std::ranges::replace_if(
      place.site, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  std::cout << place.call << '\t' << place.site << std::endl;
}

Place of_thread(Modules& modules, const Memory& memory, pid_t process, pid_t thread, std::uint64_t name_at) {
  const std::optional<Snapshot> snapshot = Snapshot::take(memory, process, thread);
  if (!snapshot) return {};
  const std::string last_call = name_at != 0 ? memory.text(memory.word(name_at).value_or(0)) : "";
  return place_of(modules, memory, modules.unwind(*snapshot), last_call);
}

int run(const std::vector<std::string>& words) {
  const pid_t process = std::stoi(words.at(1));
  Modules modules(process);
  const Memory memory(process);
  if (words.at(2) == "stacks") {
    for (const std::string& stack : std::span(words).subspan(3)) {
      std::vector<std::uint64_t> calls;
      std::istringstream addresses(stack);
      for (std::uint64_t address = 0; addresses >> address;) calls.push_back(address - 1);
      print(place_of(modules, memory, calls, {}));
    }
    return EXIT_SUCCESS;
  }
  const Place first = of_thread(modules, memory, process, std::stoi(words.at(3)), std::stoull(words.at(4)));
  if ((first.call.empty() && first.site.empty()) ||
      (words[2] == "threads" && !first.call.starts_with("MPI"))) {
    int seen = 0;
    for (const auto& task : std::filesystem::directory_iterator(concat("/proc/", process, "/task"))) {
      if (++seen > kMaxThreads) break;
      const Place other = of_thread(modules, memory, process, std::stoi(task.path().filename()), 0);
      if (other.call.starts_with("MPI") && !other.site.empty()) return print(other), EXIT_SUCCESS;
    }
  }
  print(first);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace transom::locator

int main(int argc, char** argv) {
  transom::locator::limit_time();
  // Without exit handlers, since LeakSanitizer's would write into the job's log.
  try {
    ::_exit(transom::locator::run({argv, argv + argc}));
  } catch (const std::exception&) {
    ::_exit(EXIT_FAILURE);
  }
}
