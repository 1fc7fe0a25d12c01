#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace tallymem::trace {

/// A regular file, open for reading. One that cannot be opened reads as empty.
class InputFile {
 public:
  InputFile() = default;
  explicit InputFile(const std::filesystem::path& path) : InputFile(path, true) {}
  /// A link in a trace is not followed, since a stranger's could lead to any file of the reader's.
  static InputFile in_trace(const std::filesystem::path& path) { return {path, false}; }
  InputFile(InputFile&& other) noexcept;
  InputFile& operator=(InputFile&& other) noexcept;
  ~InputFile();

  /// The errno for which it could not be opened, or 0.
  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Returns how much of `room` it filled.
  std::size_t read(std::uint64_t offset, std::span<char> room) const;

  /// Everything from `offset` on.
  [[nodiscard]] std::string text(std::uint64_t offset = 0) const;

 private:
  InputFile(const std::filesystem::path& path, bool follows_link);

  int descriptor_ = -1;
  int error_ = 0;
};

/// A reader sees the old contents or the new, never a part. Throws `Error`.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace tallymem::trace
