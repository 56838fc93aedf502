#include "mr/key.h"

#include <cstddef>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "telemetry/trace.h"

namespace transom::mr {
namespace {

void record(const KeyDescriptor& key, trace::KeyStep step, std::uint64_t offset, std::uint64_t bytes) {
  if (!trace::recorder.on()) return;
  // A lease may last for only one operation.
  const bool frequent = step == trace::KeyStep::used || key.use == KeyUse::lease;
  trace::Event event{trace::Type::key, step, Route::direct, key.owner, key.window};
  event.key = {key.value, key.generation, offset, bytes};
  trace::recorder.add(frequent ? trace::kFrequent : trace::kRare, event);
}

}  // namespace

const char* name_of(KeyKind kind) noexcept {
  switch (kind) {
    case KeyKind::user: return "user";
    case KeyKind::provider: return "provider";
    default: return "none";
  }
}

bool KeyRules::admit(std::uint64_t value) const noexcept {
  // This is FI_KEY_NOTAVAIL, which fi_mr_reg accepts as a key all the same.
  if (value == UINT64_MAX) return false;
  // Provider keys are opaque: cxi's have eight bytes where its user keys have four.
  return kind == KeyKind::provider || bytes >= sizeof value || value >> (8 * bytes) == 0;
}

KeyDescriptor KeyDescriptor::none() noexcept {
  KeyDescriptor key;
  key.checksum = key.expected_checksum();
  return key;
}

std::uint64_t KeyDescriptor::expected_checksum() const noexcept {
  return hash(bytes_of(*this).first(offsetof(KeyDescriptor, checksum)));
}

Fields KeyDescriptor::fields() const {
  Fields fields;
  fields.add("key", Hex{value}).add("key_kind", name_of(kind)).add("key_owner", owner);
  fields.add("key_generation", generation)
      .add("key_for", use == KeyUse::lease  ? "lease"
                      : use == KeyUse::lock ? "lock"
                                            : "window");
  return fields.add("key_window", Hex{static_cast<std::uint64_t>(window)}).add("key_length", length);
}

void KeyDescriptor::note(trace::KeyStep step) const {
  record(*this, step, 0, length);
  if (!logs(LogLevel::debug)) return;
  log(LogLevel::debug, "key",
      Fields().add("event", trace::kKeyStepNames.at(static_cast<std::size_t>(step))).add(fields()));
}

RemoteKey::RemoteKey(const KeyDescriptor& descriptor, const KeyRules& rules, const KeyClaim& claim,
                     std::optional<Duration> closed)
    : descriptor_(descriptor) {
  if (descriptor.checksum != descriptor.expected_checksum()) refuse("it was damaged between the ranks");
  if (descriptor.kind != rules.kind) {
    refuse(concat("it is a ", name_of(descriptor.kind), " key, and this rank uses ", name_of(rules.kind),
                  " keys"));
  }
  if (descriptor.bytes != rules.bytes) {
    refuse(concat("it has ", int{descriptor.bytes}, " bytes, and keys here have ", int{rules.bytes}));
  }
  if ((descriptor.virtual_addresses != 0) != rules.virtual_addresses) {
    refuse("one side addresses by offset and the other by virtual address");
  }
  if (!rules.admit(descriptor.value)) refuse("the provider cannot have issued this value");
  if (closed) refuse("it has been closed", Fields().add("key_closed_s_ago", in_seconds(*closed)));
  if (descriptor.owner != claim.owner) refuse(concat("it should have been made by rank ", claim.owner));
  if (descriptor.window != claim.window || descriptor.use != claim.use) {
    refuse(concat("it was not made for this use of window ", Hex{static_cast<std::uint64_t>(claim.window)}));
  }
  if (descriptor.length != claim.length) refuse(concat("it should cover ", claim.length, " bytes"));
  if (descriptor.length > UINT64_MAX - descriptor.start) refuse("its range wraps around");
  descriptor.note(trace::KeyStep::received);
}

void RemoteKey::check_and_note(std::uint64_t offset, std::uint64_t bytes) const {
  if (bytes == 0 || !covers(offset, bytes)) {
    refuse(concat("it does not cover ", bytes, " bytes at offset ", offset));
  }
  if (!std::exchange(used_, true)) descriptor_.note(trace::KeyStep::first_used);
  record(descriptor_, trace::KeyStep::used, offset, bytes);
  noted_ = trace::recorder.on();
}

void RemoteKey::refuse(const std::string& reason, const Fields& more) const {
  throw Error(Errc::invalid_key, "the key was not used: " + reason, descriptor_.fields().add(more));
}

}  // namespace transom::mr
