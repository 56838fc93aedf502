#include "telemetry/trace.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/bytes.h"
#include "base/error.h"
#include "os/limits.h"

namespace transom::trace {
namespace {

namespace fs = std::filesystem;

std::size_t file_bytes(const Header& header) {
  return sizeof header + (header.capacity[kRare] + header.capacity[kFrequent]) * sizeof(Event);
}

void* map_new_file(const fs::path& path, std::size_t bytes) {
  if (!file_size_allowed(bytes)) {
    fail(Errc::setup, "TRANSOM_TRACE_SIZE is above this rank's limit of ", soft_limit(RLIMIT_FSIZE) / kKiB,
         " KiB for a file (ulimit -f)");
  }
  fs::create_directories(path.parent_path());
  if (fs::exists(path)) {
    int age = 1;
    while (fs::exists(concat(path.string(), '.', age))) ++age;
    fs::rename(path, concat(path.string(), '.', age));
  }

  // The trace contains keys, so only its owner may read it. With the blocks reserved, a full disk is an error
  // here and not SIGBUS later.
  const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  const bool reserved = file >= 0 && (errno = ::posix_fallocate(file, 0, static_cast<off_t>(bytes))) == 0;
  void* data = reserved ? ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  const std::string cause = system_error_text();
  if (file >= 0) ::close(file);
  if (data != MAP_FAILED) return data;
  if (file >= 0) ::unlink(path.c_str());
  fail(Errc::setup, "cannot write ", path.string(), ": ", cause);
}

}  // namespace

void Recorder::open(const std::string& folder, std::uint64_t bytes, int rank, int ranks) {
  const std::uint64_t events = (bytes - sizeof(Header)) / sizeof(Event);
  Header header{.rank = rank,
                .ranks = ranks,
                .capacity = {events / 8, events - events / 8},
                .host = decltype(Header::host)::of(host_name())};
  void* data = map_new_file(fs::path(folder) / concat("rank-", rank, ".trace"), file_bytes(header));

  const std::lock_guard lock(mutex_);
  start_ = Clock::now();
  header.start_ns = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  header_ = new (data) Header(header);
  rare_capacity_ = header.capacity[kRare];
  on_ = true;
}

void Recorder::note_alive() noexcept {
  const std::lock_guard lock(mutex_);
  if (on()) header_->alive_ns = std::chrono::nanoseconds(Clock::now() - start_).count();
}

void Recorder::close() noexcept {
  note_alive();
  const std::lock_guard lock(mutex_);
  if (!on_.exchange(false)) return;
  header_->finished = 1;
  ::munmap(header_, file_bytes(*header_));
}

Event& Recorder::slot(Ring ring, std::uint64_t number) noexcept {
  auto* first = reinterpret_cast<Event*>(header_ + 1) + (ring == kFrequent ? header_->capacity[kRare] : 0);
  return first[(number - 1) % header_->capacity[ring]];
}

std::uint64_t Recorder::add(Ring ring, Event event) noexcept {
  const std::lock_guard lock(mutex_);
  if (!on()) return 0;
  header_->alive_ns = event.time_ns = std::chrono::nanoseconds(Clock::now() - start_).count();
  const std::uint64_t number = ++header_->written[ring];
  Event& stored = slot(ring, number);
  // A kill between any two stores must not leave half an event that counts as whole.
  stored.number = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  stored = event;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return stored.number = number;
}

std::uint64_t Recorder::begin_wait(WaitReason reason, Route route, int peer, Handle window,
                                   StackId stack) noexcept {
  if (!on()) return 0;
  Event event{Type::wait, reason, route, peer, window};
  event.holder_unknown = reason == WaitReason::lock ? 1 : 0;
  event.act = {static_cast<std::uint64_t>(kStillWaiting), static_cast<std::uint64_t>(stack)};
  return add(kFrequent, event);
}

void Recorder::charge_wait(std::uint64_t number, int peer) noexcept {
  const std::lock_guard lock(mutex_);
  if (!on() || slot(kFrequent, number).number != number) return;
  slot(kFrequent, number).peer = peer;
  slot(kFrequent, number).holder_unknown = 0;
}

void Recorder::end_wait(std::uint64_t number) noexcept {
  const std::lock_guard lock(mutex_);
  if (!on()) return;
  Event& event = slot(kFrequent, number);
  if (event.number == number)
    event.waited_ns = std::chrono::nanoseconds(Clock::now() - start_).count() - event.time_ns;
}

std::uint64_t Recorder::rare_events() noexcept {
  const std::lock_guard lock(mutex_);
  return on() ? header_->written[kRare] : 0;
}

void Recorder::add_text(Event event, std::string_view text) noexcept {
  constexpr std::size_t kMaxPieces = 255;
  do {
    event.text = {};
    text.remove_prefix(text.copy(event.text.data(), event.text.size()));
    add(kRare, event);
  } while (++event.detail < kMaxPieces && !text.empty());
}

void Recorder::add_name(Handle window, std::string_view name) noexcept {
  add_text({Type::name, 0, {}, 0, window}, name);
}

void Recorder::add_place(StackId stack, const Place& place) {
  if (on())
    add_text({Type::place, 0, {}, static_cast<std::int32_t>(stack), Handle::none},
             place.call + '\t' + place.site);
}

}  // namespace transom::trace
