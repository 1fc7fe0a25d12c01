#include "report/names.h"

#include <fmt/format.h>

#include <cstring>
#include <map>

#include "report/terminal.h"

namespace tallymem::report {
namespace {

constexpr std::size_t function_width = 48;

std::string file_name(const std::string& path) { return std::filesystem::path(path).filename(); }

}  // namespace

std::string frame_text(const trace::SourceFrame& frame) {
  const std::string place = frame.line != 0 ? fmt::format("{}:{}", file_name(frame.file), frame.line)
                                            : fmt::format("{}+{:#x}", file_name(frame.module), frame.offset);
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  std::string function = frame.function;
  for (std::size_t at = 0; (at = function.find(unnamed, at)) != std::string::npos;) function.erase(at, unnamed.size());
  return function.empty() ? place : fmt::format("{} in {}()", place, shortened(function, function_width));
}

std::string frames_text(std::span<const trace::SourceFrame> frames, std::size_t depth) {
  std::string text;
  for (std::size_t index = 0; index < std::min(depth, frames.size()); ++index) {
    text += (index == 0 ? "" : ", called from ") + frame_text(frames[index]);
  }
  return text;
}

std::string origin_text(const findings::Origin& origin, std::size_t depth) {
  std::string text = origin.own.empty() ? "" : "at " + frames_text(origin.own, depth);
  if (!origin.library.empty())
    return text.empty() ? "in " + origin.library : fmt::format("{}, through {}", text, origin.library);
  if (!text.empty()) return text;
  for (const trace::SourceFrame& frame : origin.stack) {
    const findings::Library* library = findings::library_of(frame);
    if (library == nullptr || library->is != findings::Library::Is::plumbing) return "at " + frame_text(frame);
  }
  return origin.stack.empty() ? "at an unknown place" : "at " + frame_text(origin.stack.front());
}

bool runs_need_names(const Report& report) {
  std::map<int, std::size_t> run_of_rank;
  for (const Process& process : report.processes) {
    if (run_of_rank.try_emplace(process.image.header.rank, process.run).first->second != process.run) return true;
  }
  return false;
}

std::string process_name(const Report& report, const Process& process) {
  const trace::ImageHeader& header = process.image.header;
  std::string name = header.rank >= 0 ? fmt::format("rank {} (process {})", header.rank, header.pid)
                                      : fmt::format("process {}", header.pid);
  return runs_need_names(report) ? fmt::format("{} of run {}", name, process.run + 1) : name;
}

std::string book_name(const Balance& balance) {
  if (balance.space == trace::Space::address_space) return "Address space";
  if (balance.space != trace::Space::device) return "Pinned host memory";
  return balance.device == trace::DeviceId::none ? "An unknown GPU"
                                                 : fmt::format("GPU {}", static_cast<int>(balance.device));
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

}  // namespace tallymem::report
