#include <gmock/gmock.h>

#include <atomic>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "hw/ascend/output_check.h"
#include "hw/pgo/tiling_library.h"
#include "hw/simulated/stale_outputs.h"
#include "hw/workload/workload.h"
#include "support/error.h"
#include "support/process.h"

namespace ptolab {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<TopnRecord> two_tilings() {
  return {topn_record({48, 48, 1024, 0, 4096, 0}, "buffers=1"),
          topn_record({2, 2, 2048, 0, 0, 1}, "a=\"b\\?")};
}

template <class Number>
std::string with(std::string bytes, size_t offset, Number value) {
  std::memcpy(bytes.data() + offset, &value, sizeof value);
  return bytes;
}

template <class Number>
std::string bytes_of(std::initializer_list<Number> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(Number)};
}

TEST(TopnFile, HashesAndLinesAreAutofuses) {
  const std::string tiling = bytes_of<uint32_t>({48, 48, 196352, 0});
  EXPECT_EQ(tiling_hash("a"), 0x44BD8AD473CD9906U);
  EXPECT_EQ(tiling_hash(tiling), 0x686A27FBA7BE7A50U);
  EXPECT_EQ(search_line(tiling, 12345.6), "48 48 196352 0 # 12345.6");
  EXPECT_EQ(search_line("\xFF\xFF\xFF\xFF\x01", 1234567), "-1 1 # 1.23457e+06");
}

TEST(TopnFile, ReadsBothVersionsAndOtherProgramsTilings) {
  const std::string bytes = to_topn_bytes(two_tilings());
  EXPECT_EQ(parse_topn(bytes).records, two_tilings());
  const TopnFile second = parse_topn(with(with(bytes, 19, '2'), 20, 2));
  EXPECT_EQ(second.version, 2);
  EXPECT_EQ(choices_of(second.records[0]), "buffers=1");
  const std::vector<TopnRecord> foreign{{"odd", "AutofuseTilingData{\n  .block_dim = 7}", INT64_MAX, 7}};
  EXPECT_EQ(parse_topn(to_topn_bytes(foreign)).records, foreign);
}

TEST(TopnFile, RefusesWhatAutofuseRefuses) {
  const std::string good = to_topn_bytes(two_tilings());
  const std::vector<std::pair<std::string, const char*>> cases{
      {with(good, 0, 'B'), "magic"},
      {with(good, 19, '2'), "magic"},
      {with(with(good, 19, '3'), 20, 3), "version 3"},
      {with(good, 24, 1), "flags"},
      {with(good, 28, 0), "count"},
      {with(good, 28, 1025), "count"},
      {with(good, 28, 1), "remain after"},
      {with(good, 36, 24), "record_header_size"},
      {with(good, 40, int64_t{0}), "repr_len"},
      {with(good, 40, int64_t{-1}), "repr_len"},
      {with(good, 48, int64_t{-1}), "workspace"},
      {with(good, 48, 1), "its tiling says 4096"},
      {with(good, 56, 0), "block_dim"},
      {with(good, 56, int64_t{1} << 32), "block_dim"},
      {with(good, 56, 47), "says 48"},
      {with(good, 72, 1), "tiling_hash"},
      {with(good, good.find("buffers=1"), 'B'), "does not describe"}};
  for (const auto& each : cases)
    EXPECT_THAT([&] { parse_topn(each.first); }, ThrowsMessage<InputError>(HasSubstr(each.second)));
  for (size_t size = 0; size < good.size(); ++size)
    EXPECT_THROW(parse_topn(good.substr(0, size)), InputError);
  EXPECT_THROW(parse_topn(good, {.topn = 1}), InputError);
  EXPECT_THROW(parse_topn(good, {.tiling_size = 16}), InputError);
}

TEST(TilingLibrary, UnloadsOnlyWhenNoCallIsActive) {
  const ScratchFolder cache;
  setenv("PTOLAB_CACHE_DIR", cache.path().c_str(), 1);
  TilingLibrary library(build_tiling_library(two_tilings()));
  unsetenv("PTOLAB_CACHE_DIR");
  std::atomic<bool> unloaded = false;
  std::thread unloader;
  const auto solutions = library.search(2, {1, 48, 24, 4096, {}}, [&](std::vector<autofuse::Perf>& perfs) {
    unloader = std::thread([&] {
      library.unload();
      unloaded = true;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_FALSE(unloaded);
    for (autofuse::Perf& perf : perfs)
      perf.best_perf = 10.0 - static_cast<double>(library.key_of(perf.tiling_data));
  });
  unloader.join();
  EXPECT_THAT(solutions.value().best, testing::ElementsAre(two_tilings()[1], two_tilings()[0]));
  EXPECT_THAT([&] { library.key_count(); }, ThrowsMessage<InputError>(HasSubstr("unloaded")));
}

TEST(OutputCheck, AllowsRoundingButNothingElse) {
  const auto differs = [](std::initializer_list<float> actual, std::initializer_list<float> expected) {
    return describe_mismatch(Element::F32, bytes_of(actual), bytes_of(expected), {}).has_value();
  };
  const float nan = std::numeric_limits<float>::quiet_NaN(),
              infinity = std::numeric_limits<float>::infinity();
  EXPECT_FALSE(differs({100.01F, 0.01F, -nan, infinity}, {100, 0, nan, infinity}));
  EXPECT_TRUE(differs({101, 0}, {100, 0}));
  EXPECT_TRUE(differs({nan}, {1}));
  EXPECT_TRUE(differs({1}, {nan}));
  EXPECT_TRUE(differs({1, -infinity}, {1, infinity}));
  EXPECT_TRUE(describe_mismatch(Element::I64, bytes_of<int64_t>({INT64_MAX}),
                                bytes_of<int64_t>({INT64_MAX - 1}), {}));
}

bool mismatches(const std::vector<float>& actual, const std::vector<float>& expected) {
  const auto view = [](const std::vector<float>& values) {
    return std::string_view(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  };
  return describe_mismatch(Element::F32, view(actual), view(expected), {}).has_value();
}

/// Sums of 64 terms, taken forwards and backwards. `place` puts the i-th into its tensor.
std::array<std::vector<float>, 2> sums_in_two_orders(const std::function<float(size_t, float)>& place) {
  std::mt19937 random(1);
  std::array<std::vector<float>, 2> sums;
  std::array<float, 64> terms{};
  for (size_t i = 0; i < 1 << 15; ++i) {
    for (float& term : terms) term = std::ldexp(static_cast<float>(random()), -31) - 1;
    // Some cancel altogether.
    if (i % 1001 == 500) terms[0] = -std::accumulate(terms.begin() + 1, terms.end(), 0.0F);
    sums[0].push_back(place(i, std::accumulate(terms.begin(), terms.end(), 0.0F)));
    sums[1].push_back(place(i, std::accumulate(terms.rbegin(), terms.rend(), 0.0F)));
  }
  return sums;
}

TEST(OutputCheck, LargeValuesNeitherHideErrorsNorForbidCancelling) {
  const std::map<std::string, std::function<float(size_t, float)>> layouts{
      {"outlier", [](size_t i, float x) { return i == 7 ? 1e9F : x; }},
      {"causal mask", [](size_t i, float x) { return i % 256 > i / 256 ? -1e9F : x; }},
      {"added mask", [](size_t i, float x) { return i % 10 != 0 ? x - 1e4F : x; }},
      {"rows", [](size_t i, float x) { return i / 100 % 4 != 0 ? x * 1e8F : x; }},
      {"columns", [](size_t i, float x) { return i % 32 == 3 ? x * 1e4F : x; }}};
  for (const auto& [name, place] : layouts) {
    auto [expected, actual] = sums_in_two_orders(place);
    EXPECT_FALSE(mismatches(actual, expected)) << name;
    for (float& value : actual) value += std::abs(value) < 100 ? 1 : 0;
    EXPECT_TRUE(mismatches(actual, expected)) << name;
  }
}

TEST(OutputCheck, LargeValuesThatAreTheSameExcuseNothing) {
  const std::vector<float> rows =
      sums_in_two_orders([](size_t i, float x) { return i / 4 % 8 != 0 ? x * 1e6F : x; })[0];
  std::vector<float> doubled = rows;
  for (size_t i = 0; i < rows.size(); ++i) doubled[i] *= i / 4 % 8 != 0 ? 1 : 2;
  EXPECT_TRUE(mismatches(doubled, rows));
  EXPECT_TRUE(mismatches({1, -1e9F, -1e9F, -1e9F}, {0, -1e9F, -1e9F, -1e9F}));
}

/// y = x, combined with a tile of which only the first half is loaded.
std::string half_stale(std::string_view op, std::string_view type) {
  return fmt::format(R"(!tile = !pto.tile_buf<vec, 1x64x{1}>
!view = !pto.tensor_view<?x{1}>
!whole = !pto.partition_tensor_view<64x{1}>
!half = !pto.partition_tensor_view<32x{1}>
func.func @f(%x: !pto.ptr<{1}>, %y: !pto.ptr<{1}>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %xs = pto.make_tensor_view %x, shape = [%c64], strides = [%c1] : !view
  %ys = pto.make_tensor_view %y, shape = [%c64], strides = [%c1] : !view
  %whole = pto.partition_view %xs, offsets = [%c0], sizes = [%c64] : !view -> !whole
  %half = pto.partition_view %xs, offsets = [%c0], sizes = [%c32] : !view -> !half
  %out = pto.partition_view %ys, offsets = [%c0], sizes = [%c64] : !view -> !whole
  %a = pto.alloc_tile : !tile
  %b = pto.alloc_tile : !tile
  pto.tload ins(%whole : !whole) outs(%a : !tile)
  pto.tload ins(%half : !half) outs(%b : !tile)
  pto.{0} ins(%a, %b : !tile, !tile) outs(%a : !tile)
  pto.tstore ins(%a : !tile) outs(%out : !whole)
  return
}})",
                     op, type);
}

TEST(StaleOutputs, ShowThroughSumsProductsMaximaAndMinima) {
  for (const char* type : {"f32", "f16", "i32", "i16"}) {
    for (const char* op : {"tadd", "tmul", "tmax", "tmin"}) {
      for (const Fill fill : {Fill{1, 100, 1}, Fill{-100, -1, 2}}) {
        const std::unique_ptr<Workload> kernel = make_workload(parse_kernel("k.pto", half_stale(op, type)));
        const RunRequest request{.arguments = {{.fill = fill, .seeded = true}, {.seeded = true}},
                                 .outputs = {1}};
        EXPECT_EQ(evaluate_with_stale_bytes(kernel->compilation()->build({}).graph, kernel->chip(), request)
                      .stale.at(0),
                  std::string(32, 0) + std::string(32, 1))
            << op << ' ' << type;
      }
    }
  }
}

TEST(OutputCheck, IgnoredElementsNeitherCountNorWidenTheTolerance) {
  const std::string expected = bytes_of<float>({1, 1e30F}), ignored{0, 1};
  EXPECT_FALSE(describe_mismatch(Element::F32, bytes_of<float>({1, 5}), expected, {}, ignored));
  EXPECT_TRUE(describe_mismatch(Element::F32, bytes_of<float>({2, 1e30F}), expected, {}, ignored));
}

}  // namespace
}  // namespace ptolab
