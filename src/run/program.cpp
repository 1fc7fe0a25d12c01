#include "run/program.h"

#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <sstream>

#include "trace/file.h"

namespace tallymem::run {
namespace {

namespace fs = std::filesystem;

std::string reason(const std::string& program, int error) {
  std::error_code ignored;
  if (error == ENOENT && program.find('/') == std::string::npos) {
    return fs::exists(program, ignored)
               ? fmt::format("it is not on the PATH. For the one in this folder, write ./{}", program)
               : "there is no such program on the PATH";
  }
  if (error == ENOENT && fs::exists(program, ignored)) return "the interpreter that it names does not exist";
  if (fs::is_directory(program, ignored)) return "it is a folder";
  return error == EACCES ? "permission denied: it is not executable" : std::strerror(error);
}

/// Returns 0 or an errno.
int check_executable(const fs::path& path) {
  std::error_code ignored;
  if (access(path.c_str(), X_OK) != 0) return errno;
  return fs::is_directory(path, ignored) ? EACCES : 0;
}

fs::path locate(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (const int error = check_executable(name)) throw StartError(name, error);
    return name;
  }
  const char* search = std::getenv("PATH");
  std::istringstream folders(std::string(search != nullptr ? search : "/bin:/usr/bin") + ":");
  int error = ENOENT;
  for (std::string folder; !name.empty() && std::getline(folders, folder, ':');) {
    fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    const int result = check_executable(candidate);
    if (result == 0) return candidate;
    if (std::error_code ignored; result == EACCES && fs::is_regular_file(candidate, ignored)) error = EACCES;
  }
  throw StartError(name, error);
}

struct ElfKind {
  bool is_x86_64;
  bool is_loader;  // which can be run as a program, and names no interpreter
  std::string interpreter;
};

std::optional<ElfKind> read_elf_kind(const fs::path& path) {
  const trace::InputFile file(path);
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.descriptor(), ELF_C_READ, nullptr), elf_end);
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr) return std::nullopt;
  ElfKind kind{header.e_machine == EM_X86_64 && gelf_getclass(elf.get()) == ELFCLASS64,
               path.filename().string().starts_with("ld-")};
  for (int index = 0; index < header.e_phnum; ++index) {
    GElf_Phdr segment;
    char name[256] = {};
    if (gelf_getphdr(elf.get(), index, &segment) == nullptr || segment.p_type != PT_INTERP) continue;
    file.read(segment.p_offset, {name, sizeof name - 1});
    kind.interpreter = name;
  }
  return kind;
}

/// The loader ignores preloads in a program that starts with more rights than its caller has.
bool gains_rights(const fs::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

bool starts_container(std::span<const std::string> command) {
  const std::string name = fs::path(command[0]).filename();
  const auto enters = [](const std::string& word) {
    return word == "run" || word == "exec" || word == "start" || word == "up";
  };
  return (name == "docker" || name == "podman" || name == "nerdctl" || name == "docker-compose") &&
         std::ranges::any_of(command, enters);
}

}  // namespace

StartError::StartError(const std::string& program, int error)
    : Error("cannot run {}: {}.", program, reason(program, error)), status(error == ENOENT ? 127 : 126) {}

Program find_program(std::span<const std::string> command, const fs::path& installation) {
  Program program{locate(command[0])};
  const auto note = [&](std::string_view sentence) {
    program.notes.push_back(fmt::format("{} {}", command[0], sentence));
  };
  const std::optional<ElfKind> elf = read_elf_kind(program.path);
  if (starts_container(command)) {
    note(
        fmt::format("is only the client, and nothing inside the container is seen. Mount tallymem and run it there: "
                    "{} run -v '{}':/opt/tallymem:ro -v \"$PWD\"/traces:/traces ... IMAGE /opt/tallymem/bin/tallymem "
                    "run -o /traces -- PROGRAM",
                    fs::path(command[0]).filename().string(), installation.string()));
  } else if (elf && (!elf->is_x86_64 || elf->interpreter.find("musl") != std::string::npos)) {
    program.takes_recorder = false;
    note("is not an x86-64 program that uses glibc, so it runs unrecorded.");
  } else if (elf && elf->interpreter.empty() && !elf->is_loader) {
    note(
        "is linked statically, so the recorder cannot be loaded into it. Programs that it starts are recorded. Link it "
        "without -static.");
  } else if (elf && gains_rights(program.path)) {
    note(
        "is setuid, setgid or has capabilities, so the loader keeps the recorder out of it. Run a copy without them, "
        "or run tallymem as its owner.");
  }
  return program;
}

}  // namespace tallymem::run
