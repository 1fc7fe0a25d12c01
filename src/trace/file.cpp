#include "trace/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "trace/error.h"

namespace tallymem::trace {

InputFile::InputFile(const std::filesystem::path& path, bool follows_link) {
  // Merely to open a device can set it going.
  struct stat status{};
  if (fstatat(AT_FDCWD, path.c_str(), &status, follows_link ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
    error_ = errno;
    return;
  }
  error_ = EINVAL;
  if (!S_ISREG(status.st_mode)) return;
  // Not blocking, so that a pipe that has taken the file's place by now cannot hang the reader.
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (follows_link ? 0 : O_NOFOLLOW));
  if (descriptor_ < 0) {
    error_ = errno;
  } else if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) {
    error_ = 0;
  } else {
    close(std::exchange(descriptor_, -1));
  }
}

InputFile::InputFile(InputFile&& other) noexcept { *this = std::move(other); }

InputFile& InputFile::operator=(InputFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(error_, other.error_);
  return *this;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::uint64_t InputFile::size() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

std::size_t InputFile::read(std::uint64_t offset, std::span<char> room) const {
  std::size_t done = 0;
  while (done < room.size()) {
    const ssize_t got = pread(descriptor_, room.data() + done, room.size() - done, static_cast<off_t>(offset + done));
    if (got <= 0) break;
    done += got;
  }
  return done;
}

std::string InputFile::text(std::uint64_t offset) const {
  std::string text;
  char piece[16 << 10];
  while (const std::size_t got = read(offset + text.size(), piece)) text.append(piece, got);
  return text;
}

void replace_file(const std::filesystem::path& path, std::string_view contents) {
  std::string draft = path.string() + ".XXXXXX";
  const int descriptor = mkostemp(draft.data(), O_CLOEXEC);
  bool whole = descriptor >= 0;
  while (whole && !contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    whole = written > 0;
    if (whole) contents.remove_prefix(written);
  }
  if (descriptor >= 0 && close(descriptor) == 0 && whole && rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  if (descriptor >= 0) unlink(draft.c_str());
  throw Error("cannot write {}: {}", path.string(), std::strerror(error));
}

}  // namespace tallymem::trace
