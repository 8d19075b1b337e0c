// The files that a sweep's points read, and whether they are still what the points' keys stand for.
#pragma once

#include <optional>
#include <set>

#include "experiments/sweep/experiment.h"

namespace ptolab {

class SweepInputs {
 public:
  using Paths = std::set<std::string>;
  /// By path: a text that every write to the file changes, even one that restores its contents.
  using Stamps = std::map<std::string, std::string>;

  /// Reads the program and every input of `experiment`, which must outlive this. Throws InputError for a chip
  /// that cannot be loaded.
  SweepInputs(const Experiment& experiment, std::string program);

  const std::string& program() const { return program_; }
  /// Absolute. The program, a chip's parents, a kernel's headers and a graph's external data are among them.
  Paths paths_of(const SweepPoint& point) const;
  /// Of the contents that they had at first.
  std::string fingerprint(const SweepPoint& point) const;
  /// To be taken before the files are read. One whose contents are not those that it had at first gets none.
  Stamps stamps_of(const Paths& paths);
  /// A file that may not have had its first contents all the time since `before`.
  static std::optional<std::string> changed_since(const Stamps& before);

  /// Throws InputError if a point would not find its files in a copy of the folders.
  void require_movable() const;

 private:
  struct File {
    std::string first_hash;
    std::string stamp;  ///< When it was last read,
    bool as_at_first;   ///< and what that showed.
  };

  void add_file(const std::string& path);
  void add_input(const std::string& column, const std::string& name);
  void add_headers(const SweepPoint& point);
  std::vector<std::string> ordered_paths(const SweepPoint& point) const;

  const Experiment& experiment_;
  std::string program_;
  std::map<std::string, File> files_;
  /// By column and value, as the experiment has them.
  std::map<std::pair<std::string, std::string>, Paths> inputs_;
  std::map<SweepPoint, Paths> headers_;  ///< By cpp_reading_of().
};

}  // namespace ptolab
