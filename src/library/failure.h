// Failures are exceptions within the library, and become a code and a text where it returns to its caller.
#pragma once

#include <tallymem/error.h>

#include <concepts>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tallymem::library {

struct Size {
  std::size_t bytes;
};
struct Address {
  const void* value;
};

std::string text_of(Size size);
std::string text_of(Address address);
inline std::string_view text_of(std::string_view words) { return words; }
std::string text_of(std::integral auto number) { return std::to_string(number); }

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string whole;
  ((whole += text_of(parts)), ...);
  return whole;
}

struct Failure : std::runtime_error {
  template <class... Parts>
  explicit Failure(tallymem_status code, const Parts&... parts) : std::runtime_error(text(parts...)), status(code) {}

  tallymem_status status;
};

/// A lack of device memory, which giving up idle objects may cure. Its text is the cause alone.
struct Shortage : Failure {
  template <class... Parts>
  explicit Shortage(const Parts&... parts) : Failure(TALLYMEM_OUT_OF_MEMORY, parts...) {}

  bool is_hopeless = false;
};

/// A workspace limit that is below the least for `what`.
struct TooSmall : Failure {
  TooSmall(std::string_view what, std::size_t its_least, std::size_t given)
      : Failure(TALLYMEM_WORKSPACE_TOO_SMALL, "the least workspace limit for ", what, " is ", its_least, " bytes (",
                Size{its_least}, "), and the one given is ", Size{given}),
        least(its_least) {}

  std::size_t least;
};

template <class... Parts>
void require(bool holds, const Parts&... otherwise) {
  if (!holds) throw Failure(TALLYMEM_INVALID_ARGUMENT, otherwise...);
}

/// What a pointer argument points to.
template <class T>
T& given(T* pointer, std::string_view name) {
  require(pointer != nullptr, name, " is null");
  return *pointer;
}

/// The same for an owner, which a C++ caller sees as null when it is empty.
template <class T>
T& owned(T* pointer, std::string_view name) {
  require(pointer != nullptr, "the ", name, " is null, or has been moved from");
  return *pointer;
}

/// The status of the exception that is being handled, whose text becomes the last error.
int report_failure() noexcept;

/// The body of a C function.
int guarded(auto&& body) noexcept {
  try {
    body();
    return TALLYMEM_OK;
  } catch (...) {
    return report_failure();
  }
}

}  // namespace tallymem::library
