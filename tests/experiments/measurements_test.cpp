#include "experiments/validate/measurements.h"

#include <gmock/gmock.h>

#include <cstdio>

#include "support/error.h"
#include "support/files.h"

namespace ptolab::validation {
namespace {

using ::testing::HasSubstr;

std::vector<Measurement> read(std::string_view text) {
  const std::string path = ::testing::TempDir() + "ptolab_table_" + std::to_string(getpid()) + ".csv";
  write_file(path, text);
  const std::unique_ptr<const char, int (*)(const char*)> remove(path.c_str(), std::remove);
  return read_measurements(path);
}

std::string error_of(std::string_view text) {
  try {
    read(text);
  } catch (const InputError& error) {
    return error.render();
  }
  return "no error";
}

TEST(Measurements, ASpreadsheetsExportReadsTheSame) {
  for (const char* text :
       {"name,kernel,time_us,role,vector_v_us,cube_m_us\n\"a, b\",k.pto,12.5,score,3,\n",
        "\xEF\xBB\xBFOur \"best\" runs;;\r\n\r\nName; Time us;Kernel;Role;vector_v_us;cube_m_us;\r\n;;\r\na, "
        "b; 1.25e1 ;k.pto;Score;3;N/A;",
        "name;Remarks;kernel;time_us;role;vector_v_us;date\na, b;seen "
        "twice;k.pto;12,5;score;3,0;3.4.2026\n"}) {
    const std::vector<Measurement> rows = read(text);
    ASSERT_EQ(rows.size(), 1);
    EXPECT_EQ(rows[0].name, "a, b");
    EXPECT_EQ(rows[0].kernel, ::testing::TempDir() + "k.pto");
    EXPECT_EQ(rows[0].role, Role::Score);
    EXPECT_EQ(rows[0].measured.time_us, 12.5);
    EXPECT_THAT(rows[0].measured.pipe_us, ::testing::ElementsAre(0, 0, 0, 0, 0, 3, 0, 0, 0));
  }
}

TEST(Measurements, GroupedThousandsAreRead) {
  const std::vector<Measurement> rows = read("name;kernel;time_us;scale\na;add;1.239.689,1;4.096\n");
  EXPECT_EQ(rows.at(0).measured.time_us, 1239689.1);
  EXPECT_EQ(rows.at(0).scale, 4096);
}

TEST(Measurements, ErrorsNameTheLineAndTheCause) {
  EXPECT_THAT(error_of(""), HasSubstr("no header row"));
  EXPECT_THAT(error_of("name,kernel,time_us\n"), HasSubstr("no rows"));
  EXPECT_THAT(error_of("name,kernel,time_us,block\na,b,1,2"),
              HasSubstr("unknown column 'block'; valid columns:"));
  EXPECT_THAT(error_of("name,kernel,time_us,Block Dim\na,b,1,2"), HasSubstr("Call it 'blocks'"));
  EXPECT_THAT(error_of("name,kernel,time_us,sacle\na,b,1,2"), HasSubstr("Call it 'scale'"));
  EXPECT_THAT(error_of("name,kernel,time_us,blocks\na,b,1,2.5"), HasSubstr("whole number"));
  EXPECT_THAT(error_of("name,kernel,time_us\ncaf\xE9,b,1"), HasSubstr(":2:1: error: this file is not UTF-8"));
  EXPECT_THAT(error_of("name,kernel,time_us\na,b,\"1,250\""), HasSubstr("decimal mark or group thousands"));
  EXPECT_THAT(error_of("title\nname;kernel;time_us\n\na;b;1,5 us"),
              HasSubstr(":4:1: error: time_us must be a number"));
  EXPECT_THAT(error_of("name,kernel,time_us\na,b,1,5"), HasSubstr("under no heading"));
  EXPECT_THAT(error_of("name,kernel,time_us\na,b,-1"), HasSubstr("above 0"));
  EXPECT_THAT(error_of("name,kernel,time_us\na,b,"), HasSubstr("has no time_us"));
  EXPECT_THAT(error_of("name,kernel,time_us\na,b,1\na,b,2"), HasSubstr("'a' appears twice"));
  EXPECT_THAT(error_of("name,kernel,time_us,role\na,b,1,test"), HasSubstr("fit, score, show"));
  EXPECT_THAT(error_of("name,kernel,time_us\n\"a,b,1"), HasSubstr("inside a quoted field"));
  EXPECT_THAT(error_of("version,name,kernel,time_us,novel\n2,a,b,1,1"),
              HasSubstr("version 2 is not supported"));
}

}  // namespace
}  // namespace ptolab::validation
