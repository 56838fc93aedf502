#pragma once

#include "base/error.h"

namespace transom {

/// The code of the error that `step` throws; Errc::none if it throws none.
template <class Step>
Errc error_of(const Step& step) {
  const auto error = capture_error(step);
  return error ? error->code() : Errc::none;
}

}  // namespace transom
