// Finding the runs and process images in trace folders.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/allowance.h"
#include "trace/format.h"
#include "trace/proc_text.h"
#include "trace/run_file.h"

namespace tallymem::trace {

/// In a run's folder: a checkpoint that is being written, or an image that is being removed.
inline constexpr const char* unfinished_entry = "unfinished";

enum class Ending { exit, signal, cut_off, running };

/// A process from its start, fork or exec until its end or next exec.
struct Image {
  std::filesystem::path folder;
  ImageHeader header{};
  std::vector<std::string> command;
  Ending ending = Ending::cut_off;
  bool replaced = false;  // by an exec
  /// The exit status or signal, which is known for the process that `run` started.
  std::optional<int> status;
  /// While its process may still write: the moment up to which its events are read. It was fixed before any of its
  /// files were looked at, so an event that is not later has all that it depends on in them, whichever thread wrote it.
  std::optional<Nanoseconds> horizon;
};

struct Run {
  std::filesystem::path folder;
  RunInfo info;
  std::vector<Image> images;  // in the order in which they started
  std::vector<std::string> damage;
  /// It comes from a shared file, so its paths are not this machine's, even with the real names put back. `folder` is
  /// then that file, and the run's own files are in `unpacked`, which no report may show.
  bool is_shared = false;
  std::filesystem::path unpacked;
  Omissions omissions;

  /// No process is missing that could have had a problem.
  [[nodiscard]] bool is_whole() const { return damage.empty() && omissions.turned_away == 0; }
};

/// The runs in or under the folders, in the order in which they started. Throws `Error` for a folder that has none.
std::vector<Run> open_runs(std::span<const std::filesystem::path> folders);

/// Whether a run has begun in or under the folder.
bool has_runs(const std::filesystem::path& folder);

/// Whether the file exists, and is one that `run` or the recorder wrote.
bool is_part_of_run(const std::filesystem::path& file);

/// Whether the program that `run` started is still there, recorded or not. False if it is out of this /proc's sight.
bool program_lives(const Run& run);

/// Whether that program can be seen to have outlived its `run`.
bool is_orphaned(const Run& run);

/// A process on another host, or in a container, is not in this /proc, and may have another clock.
bool is_in_sight(const Run& run, const Image& image);

/// Gives nothing if the header is damaged, or not yet written.
std::optional<Image> read_image(const std::filesystem::path& folder);

/// Sorted, and empty if the folder cannot be read.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// The same, faster, as names in any order.
std::vector<std::string> list_names(const std::filesystem::path& folder);

/// The number of the file to which an image's samples were last added, as `file_name` takes it.
std::uint32_t last_samples(const std::filesystem::path& image);

std::string this_boot_id();

/// Of /proc/PID/FILE. Empty if it cannot be read.
std::string proc_text(std::uint64_t pid, const char* file);

/// Whether a snapshot of the process is being scanned on this host, and so shares its pages and will add to its folder.
bool is_being_scanned(const ImageHeader& header);

/// Whether a snapshot has a share in its pages, as it has for a while after its scan.
bool has_snapshot(const ImageHeader& header);

/// What /proc says now of an image's process on this host; no threads if it has ended.
ProcessStat stat_of(const ImageHeader& header);

}  // namespace tallymem::trace
