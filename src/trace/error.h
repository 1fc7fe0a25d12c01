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

/// The input is larger than any real one, in a way that would cost too much time or memory.
class BeyondLimit : public Error {
 public:
  BeyondLimit(std::string_view what, std::string_view limit)
      : Error("{} has over {}, which is more than tallymem reads. It is damaged, or not what tallymem wrote.", what,
              limit) {}
};

/// The command line is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace tallymem
