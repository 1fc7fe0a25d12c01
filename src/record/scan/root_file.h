#pragma once

#include "record/scan/paths.h"

namespace tallymem::record::scan {

/// The image's roots. A snapshot cannot add to the dictionary, whose ids the program goes on giving out.
class RootFile {
 public:
  RootFile();

  /// An earlier scan's id if that had the same. None once there are too many.
  trace::KeeperId add(const Paths& paths, PathId path);

  [[nodiscard]] bool write() const;

 private:
  /// The new records, and how many words the file has before them.
  List<std::uint64_t> words_;
  std::size_t written_ = 0;
  /// Of each record, by its id.
  List<std::uint64_t> hashes_;
};

}  // namespace tallymem::record::scan
