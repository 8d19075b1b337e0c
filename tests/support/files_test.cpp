#include "support/files.h"

#include <gtest/gtest.h>

#include "support/process.h"

namespace ptolab {
namespace {

using namespace std::string_literals;

std::string read_back(const std::string& bytes) {
  const ScratchFolder folder;
  folder.write("text", bytes);
  return read_text_file(folder.file("text"));
}

TEST(TextFile, ASignatureNamesTheEncoding) {
  for (const std::string& bytes :
       {"\xEF\xBB\xBFx\xE4\xB8\xAD\xF0\x9F\x98\x80"s, "\xFF\xFEx\0\x2D\x4E\x3D\xD8\0\xDE"s,
        "\xFE\xFF\0x\x4E\x2D\xD8\x3D\xDE\0"s, "\xFF\xFE\0\0x\0\0\0\x2D\x4E\0\0\0\xF6\x01\0"s})
    EXPECT_EQ(read_back(bytes), "x\u4E2D\U0001F600");
  EXPECT_EQ(read_back("\xFF\xFE"), "");
}

TEST(TextFile, OtherBytesStayAsTheyAre) {
  for (const std::string& bytes : {""s, "\xFF"s, "caf\xE9\r\n"s, "x\0y\0"s}) {
    EXPECT_EQ(read_back(bytes), bytes);
    EXPECT_EQ(read_back("\xEF\xBB\xBF" + bytes), bytes);
  }
}

}  // namespace
}  // namespace ptolab
