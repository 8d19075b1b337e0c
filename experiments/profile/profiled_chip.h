// Which chip a profile was taken on, as far as its rows show.
#pragma once

#include "compiler/driver/kernel_source.h"
#include "hw/results/result_record.h"

namespace ptolab::profiling {

struct ProfiledChip {
  SourceOptions source;  ///< Names the chip to simulate.
  Chip chip;
  std::vector<std::string> from_file;  ///< What was taken from the file, of "cores" and "clock".
  std::vector<std::string> notes;      ///< How the file's chip differs from it, or may.
};

/// The chip that `given` names. If it names none: the nearest shipped one, with the file's cores and clock.
ProfiledChip chip_for(const ResultSet& profile, SourceOptions given);

/// One line, without the notes.
std::string to_text(const ProfiledChip& profiled);
nlohmann::ordered_json to_json(const ProfiledChip& profiled);

}  // namespace ptolab::profiling
