#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "os/image.h"

namespace transom {

/// The word through which one loaded library calls a function of another. Changing the word affects that
/// library's calls alone, where exporting the name would catch those of the whole process.
class Import {
 public:
  /// In the library that holds `address`. Nothing if that does not import `name`.
  static std::optional<Import> find(const void* address, const char* name) noexcept;

  /// Calls `visit` with the name of each function that `image` imports.
  static void for_each(const Image& image, const std::function<void(std::string_view, const Import&)>& visit);

  /// With lazy binding, this is the function only once the library has called it.
  [[nodiscard]] void* function() const noexcept { return __atomic_load_n(slot_, __ATOMIC_RELAXED); }
  /// False if the system forbids the change. Other threads may be calling meanwhile.
  [[nodiscard]] bool redirect(void* function) const noexcept;
  /// If so, the word is null where no library has the function, and the importer may test for that.
  [[nodiscard]] bool is_weak() const noexcept { return weak_; }

 private:
  Import(void** slot, bool read_only, bool weak) noexcept : slot_(slot), read_only_(read_only), weak_(weak) {}

  void** slot_;
  bool read_only_;
  bool weak_;
};

}  // namespace transom
