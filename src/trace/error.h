#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace tallymem {

/// Something that the user can put right. The message names the thing, the cause and the way out.
class Error : public std::runtime_error {
 public:
  template <class... Arguments>
  explicit Error(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

/// The command line is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace tallymem
