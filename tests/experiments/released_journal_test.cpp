#include <gtest/gtest.h>

#include <sstream>

#include "support/files.h"
#include "support/journal.h"
#include "support/process.h"

namespace ptolab {
namespace {

// No command shows this, since each asks only for the keys of its own build.
TEST(ReleasedFiles, EveryLineOfAJournalIsRead) {
  for (const auto& [name, count] : {std::pair{"tune.journal", 4}, {"study.csv.journal", 2}}) {
    const std::string text = read_text_file(std::string(PTOLAB_SOURCE_DIR "/tests/released/v1/") + name);
    const ScratchFolder folder;
    folder.write(name, text);
    const Journal journal(folder.file(name));
    std::istringstream lines(text.substr(text.find('\n')));
    int read = 0;
    for (std::string checksum, key, value; std::getline(lines >> checksum >> key >> std::ws, value); ++read) {
      ASSERT_NE(journal.find(key), nullptr) << key;
      EXPECT_EQ(*journal.find(key), value);
    }
    EXPECT_EQ(read, count);
  }
}

}  // namespace
}  // namespace ptolab
