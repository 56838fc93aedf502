#include "stack/locate.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "base/text.h"
#include "os/environment.h"
#include "os/image.h"
#include "stack/unseen_process.h"

namespace transom {
namespace {

constexpr std::size_t kStacksPerRun = 256;

class Locator {
 public:
  /// Never destroyed, since the program may call MPI from an exit handler.
  static Locator& get() {
    static auto& only = *new Locator;
    return only;
  }

  /// locator/main.cc has the usage. Returns `count` places.
  [[nodiscard]] std::vector<Place> run(const char* verb, std::vector<std::string> words,
                                       std::size_t count) const {
    words.insert(words.begin(), {program_, concat(::getpid()), verb});
    std::istringstream lines(::access(program_.c_str(), X_OK) == 0 ? run_unseen(words, library_path_) : "");
    std::vector<Place> places(count);
    for (Place& place : places) std::getline(std::getline(lines, place.call, '\t'), place.site);
    return places;
  }

  std::mutex mutex;  ///< Guards `known`, and is not held while the locator runs.
  std::map<StackId, Place> known{{StackId::none, {}}};

 private:
  static std::string beside_module() {
    std::error_code error;
    const char* module = Image::at(reinterpret_cast<void*>(beside_module)).file;
    return std::filesystem::canonical(module, error).replace_filename("locator");
  }

  const std::string program_ = beside_module();
  const std::string library_path_ = environment_value("LD_LIBRARY_PATH");
};

}  // namespace

ProgramThread ProgramThread::current() noexcept {
  return {static_cast<pid_t>(::syscall(SYS_gettid)), &current_call};
}

void prepare_locator() { Locator::get(); }

std::vector<Place> locate(std::span<const StackId> stacks) {
  Locator& locator = Locator::get();
  std::unique_lock lock(locator.mutex);
  for (auto next = stacks.begin(); next != stacks.end();) {
    std::vector<StackId> batch;
    std::vector<std::string> words;
    for (; next != stacks.end() && batch.size() < kStacksPerRun; ++next) {
      if (locator.known.contains(*next)) continue;
      batch.push_back(*next);
      words.emplace_back();
      for (const std::uintptr_t address : stack_of(*next)) words.back() += concat(address, ' ');
    }
    if (batch.empty()) break;
    lock.unlock();
    const std::vector<Place> found = locator.run("stacks", std::move(words), batch.size());
    lock.lock();
    for (std::size_t i = 0; i < batch.size(); ++i) locator.known.emplace(batch[i], found[i]);
  }
  std::vector<Place> places;
  for (const StackId stack : stacks) places.push_back(locator.known.at(stack));
  return places;
}

Place locate(const ProgramThread& thread, bool or_others) {
  const auto name_at = reinterpret_cast<std::uintptr_t>(&thread.call->name);
  return Locator::get()
      .run(or_others ? "threads" : "thread", {concat(thread.id), concat(name_at)}, 1)
      .front();
}

}  // namespace transom
