#include "experiments/calibrate/suite.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/text/printer.h"
#include "experiments/calibrate/probes.h"
#include "experiments/validate/kernels/kernels.h"

namespace ptolab::validation {
namespace {

constexpr int64_t kKiB = 1024, kMiB = kKiB * kKiB;
constexpr RunConditions kInStream{LaunchMode::Stream, L2State::Dirty}, kOnDirtyL2{.l2 = L2State::Dirty};

/// Most things are probed twice or more, at different sizes, so that noise averages out.
class SuiteWriter {
 public:
  SuiteWriter(const Chip& chip, std::string_view filter) : chip_(chip), filter_(filter) {}

  void whole_suite() {
    launches();
    scalar_unit();
    code_and_data_caches();
    vector_unit();
    cube_unit();
    one_core_transfers();
    shared_memory();
    l2_size();
    whole_kernels();
  }

  void l2_edge(double bytes) {
    constexpr int64_t kRowBytes = 512;
    const int64_t most_rows = std::clamp<int64_t>(chip_.capacity[Space::L1] / kRowBytes, 1, 1024);
    const int64_t all_rows = std::max<int64_t>(1, std::llround(bytes / kRowBytes / chip_.cube_cores));
    // Of a few numbers of tiles, the one that leaves the fewest rows over.
    const int64_t fewest = ceil_div(all_rows, most_rows);
    int64_t tiles = fewest;
    for (int64_t other = fewest; other <= std::min(fewest + 4, all_rows); ++other)
      if (all_rows % other < all_rows % tiles) tiles = other;
    transfer(fmt::format("{}{}", kEdgePrefix, std::llround(bytes)), chip_.cube_cores,
             {Way::ToL1, all_rows / tiles, kRowBytes, {tiles}}, {.l2 = L2State::Warm});
  }

  std::vector<Probe> probes;

 private:
  using Write = std::function<void(ManualKernel&)>;

  /// A probe with a ladder is held out.
  void add(const std::string& name, int blocks, const Write& write, RunConditions conditions = {},
           const std::string& ladder = {}) {
    if (name.find(filter_) == std::string::npos) return;
    std::string identifier = name;
    std::ranges::replace(identifier, '/', '_');
    Measurement row{.name = name,
                    .role = ladder.empty() ? Role::Fit : Role::Score,
                    .ladder = ladder,
                    .kernel = fmt::format("kernels/{}.pto", identifier),
                    .blocks = blocks,
                    .conditions = conditions,
                    .place = "the suite",
                    .choices = "sync=keep"};
    try {
      ManualKernel kernel(chip_.arch);
      write(kernel);
      Module module = kernel.module(identifier);
      row.text = print_and_locate(module);
      probes.push_back({Case(row, chip_), kernel.argument_bytes()});
    } catch (const InputError& error) {
      throw in_case(row, error);
    }
  }

  void transfer(const std::string& name, int blocks, const TransferProbe& probe,
                RunConditions conditions = {}) {
    if (probe.bypass && chip_.arch == Arch::A5) return;  // Its library cannot.
    add(name, blocks, [&](ManualKernel& kernel) { transfer_probe(kernel, blocks, probe); }, conditions);
  }

  int cores(CoreKind kind) const { return kind == CoreKind::Cube ? chip_.cube_cores : chip_.vector_cores; }
  int cores(Way way) const {
    return cores(way == Way::ToL1 || way == Way::ToBoxes || way == Way::FromL0c ? CoreKind::Cube
                                                                                : CoreKind::Vector);
  }

  void launches() {
    for (const RunConditions conditions : {RunConditions{}, kInStream}) {
      const std::string prefix = fmt::format("launch/{}", kLaunchModeNames[conditions.launch]);
      for (const CoreKind core : {CoreKind::Vector, CoreKind::Cube}) {
        const int all = cores(core);
        for (const int blocks : std::set{1, 2, (all + 3) / 4, (all + 1) / 2, all, 4 * all, 12 * all})
          add(
              fmt::format("{}_{}_{}", prefix, kCoreKindNames[core], blocks), blocks,
              [&](ManualKernel& kernel) { code_probe(kernel, core, 1, 1); }, conditions);
      }
      for (const int blocks : std::set{1, (chip_.cube_cores + 3) / 4, chip_.cube_cores})
        add(
            fmt::format("{}_mixed_{}", prefix, blocks), blocks,
            [](ManualKernel& kernel) { signal_probe(kernel, 1); }, conditions);
    }
    for (const CoreKind core : {CoreKind::Vector, CoreKind::Cube})
      for (const int blocks : std::set{1, (cores(core) + 1) / 2, cores(core)})
        add(fmt::format("launch/long_code_{}_{}", kCoreKindNames[core], blocks), blocks,
            [&](ManualKernel& kernel) { code_probe(kernel, core, 64, 1); });
  }

  void scalar_unit() {
    for (const int64_t size : {1, 2}) {
      for (const auto& [name, accesses, floats] :
           {std::tuple{"integers", 0, 0}, {"access", 4, 0}, {"floats", 0, 12}})
        add(fmt::format("scalar/{}_{}", name, size), 1, [&, a = accesses, f = floats](ManualKernel& kernel) {
          scalar_loop_probe(kernel, 4000 / (1 + a), a * size, f * size);
        });
      add(fmt::format("sync/flags_{}", size), 1,
          [&](ManualKernel& kernel) { flag_probe(kernel, 1000 * size); });
      add(fmt::format("sync/signals_{}", size), 1,
          [&](ManualKernel& kernel) { signal_probe(kernel, 40 * size); });
      for (const auto& [name, together, writes] :
           {std::tuple{"misses", 1, false}, {"misses_together", 16, false}, {"stores", 1, true}})
        add(fmt::format("scalar/{}_{}", name, size), 1, [&, t = together, w = writes](ManualKernel& kernel) {
          scalar_gm_probe(kernel, CoreKind::Vector, 256 * size, chip_.scalar.cache_line_bytes, 1, t, w);
        });
    }
  }

  /// Each size lies between two that a cache could have.
  void code_and_data_caches() {
    const int64_t line = chip_.scalar.cache_line_bytes,
                  op_bytes = std::max<int64_t>(chip_.fetch.call_bytes, 28);
    for (const CoreKind core : {CoreKind::Vector, CoreKind::Cube}) {
      const bool is_cube = core == CoreKind::Cube;
      const int64_t code = is_cube ? chip_.fetch.cube_cache_bytes : chip_.fetch.vector_cache_bytes;
      const int64_t data = is_cube && chip_.scalar.cube_cache_bytes > 0 ? chip_.scalar.cube_cache_bytes
                                                                        : chip_.scalar.cache_bytes;
      for (const int64_t eighths : {3, 6, 12, 20}) {
        add(fmt::format("cache/code_{}_{}", kCoreKindNames[core], code * eighths / 8), 1,
            [&](ManualKernel& kernel) {
              code_probe(kernel, core, ceil_div(code * eighths / 8, op_bytes), 3);
            });
        add(fmt::format("cache/data_{}_{}", kCoreKindNames[core], data * eighths / 8), 1,
            [&](ManualKernel& kernel) {
              scalar_gm_probe(kernel, core, ceil_div(data * eighths / 8, line), line, 2, 1, false);
            });
      }
    }
  }

  void vector_unit() {
    const auto probe = [&](std::string_view op, Element element, int64_t repeats, Rounds work,
                           bool in_place = false) {
      add(fmt::format("vector/{}_{}_{}x{}{}", op, kElementNames[element], work.burst, repeats,
                      in_place ? "_in_place" : ""),
          1, [&](ManualKernel& kernel) { vector_probe(kernel, op, element, repeats, work, in_place); });
    };
    for (const Element element : {Element::F32, Element::F16}) {
      for (const std::string_view op :
           {"tadd", "tmul", "tmax", "tdiv", "texp", "tlog", "tsqrt", "tmov", "trowsum"}) {
        probe(op, element, 128, {200});
        probe(op, element, 96, {200});
        probe(op, element, 1, {800});
      }
      for (const int64_t repeats : {1, 32}) probe("tgather", element, repeats, {200});
      probe("tadd", element, 128, {200}, true);
      probe("tadd", element, 1, {100, 16});
    }
    for (const int64_t rounds : {100, 200})
      add(fmt::format("vector/trowmax_f32_{}", rounds), 1,
          [&](ManualKernel& kernel) { vector_probe(kernel, "trowmax", Element::F32, 128, {rounds}); });
  }

  void cube_unit() {
    const auto multiply = [&](Element element, int64_t side, int64_t depth, bool accumulates, Rounds work) {
      add(fmt::format("cube/{}_{}_{}x{}x{}", accumulates ? "accumulate" : "multiply", kElementNames[element],
                      work.burst, side, depth),
          1, [&](ManualKernel& kernel) { multiply_probe(kernel, element, side, depth, accumulates, work); });
    };
    for (const bool accumulates : {false, true}) {
      for (const Element element : {Element::F16, Element::F32})
        for (const int64_t depth : {64, 128}) multiply(element, 128, depth, accumulates, {30, 8});
      for (const int64_t depth : {16, 32}) multiply(Element::F16, 64, depth, accumulates, {50, 24});
      multiply(Element::F16, 16, 16, accumulates, {500});
    }
    for (const auto& [name, to] : {std::pair{"l0a", Space::L0A}, {"l0b", Space::L0B}, {"l1", Space::L1}})
      for (const auto& [side, work] :
           {std::pair{128, Rounds{150, 2}}, {96, {150, 3}}, {16, {800}}, {32, {800}}})
        add(fmt::format("cube/to_{}_{}", name, side), 1,
            [&, t = to, s = side, w = work](ManualKernel& kernel) { move_probe(kernel, t, s, w); });
    for (const int64_t loads : {1, 2})
      for (const Space to : {Space::L0A, Space::L0B})
        add(fmt::format("cube/to_{}_beside_{}_loads", to == Space::L0A ? "l0a" : "l0b", loads), 1,
            [&](ManualKernel& kernel) { move_probe(kernel, to, 128, {60, 2}, loads); });
  }

  static constexpr std::array<std::pair<std::string_view, Way>, 5> kWays{{{"to_ub", Way::ToUb},
                                                                          {"to_l1", Way::ToL1},
                                                                          {"to_boxes", Way::ToBoxes},
                                                                          {"from_ub", Way::FromUb},
                                                                          {"from_l0c", Way::FromL0c}}};

  /// Alone, a core shows its port's rate and its latencies.
  void one_core_transfers() {
    for (const auto& [name, way] : kWays) {
      const auto probe = [&, n = name](std::string_view what, const TransferProbe& how) {
        transfer(fmt::format("port/{}_{}", n, what), 1, how);
      };
      const int64_t least = way == Way::ToBoxes || way == Way::FromL0c ? 16 : 1;
      probe("long", {way, 64, 512, {50, 4}, 4});
      probe("longer", {way, 64, 1024, {50, 2}, 2});
      probe("medium", {way, 16, 512, {40, 16}, 16});
      probe("short", {way, least, 64, {300}, 1});
      probe("short_and_wider", {way, least, 128, {300}, 1});
      probe("many_short", {way, least, 64, {40, 16}, 16});
      probe("rows", {way, 128, 128, {30, 4}, 4, 1024});
      probe("few_rows", {way, 16, 128, {150}, 1, 1024});
      if (way == Way::FromUb || way == Way::FromL0c) continue;
      probe("short_cold", {way, least, 512, {200}});
      probe("long_cold", {way, 64, 512, {30, 4}});
      probe("few_rows_cold", {way, 16, 512, {100}, 0, 1024});
      probe("columns_cold", {way, 32, 128, {128}, 0, 1024, 0, true});
    }
  }

  /// All cores together show the rates of L2 and HBM, and how latency grows with load.
  void shared_memory() {
    for (const auto& [name, way] : kWays) {
      const auto probe = [&, n = name, all = cores(way)](std::string_view what, const TransferProbe& how) {
        transfer(fmt::format("all/{}_{}", n, what), all, how);
      };
      probe("l2", {way, 64, 1024, {16, 2}, 2});
      probe("l2_in_turn", {way, 128, 1024, {16}, 1});
      probe("l2_short", {way, 16, 512, {32}, 1});
      if (way == Way::FromUb || way == Way::FromL0c) continue;
      probe("hbm", {way, 64, 1024, {8, 2}});
      probe("hbm_short", {way, 16, 512, {32}});
      probe("hbm_rows", {way, 64, 512, {6, 2}, 0, 1024});
      probe("hbm_few_rows", {way, 16, 512, {24}, 0, 1024});
      probe("hbm_narrow_rows", {way, 128, 64, {4, 2}, 0, 1024});
      for (const int64_t row_bytes : {128, 256})
        probe(fmt::format("hbm_columns_{}", row_bytes), {way, 128, row_bytes, {8, 2}, 0, 1024, 0, true});
      probe("l2_narrow_rows", {way, 256, 32, {8, 2}, 2, 512});
      probe("l2_misaligned", {way, 64, 512, {8, 2}, 2, 1024, 32});
      probe("one_address", {.way = way, .rows = 64, .work = {16}, .places = 1, .shared = true});
      if (way == Way::ToBoxes) continue;
      probe("bypass", {.way = way, .rows = 128, .work = {6, 2}, .bypass = true});
      probe("bypass_one_address", {.way = way, .rows = 64, .work = {16}, .shared = true, .bypass = true});
    }
    const int all = chip_.vector_cores;
    for (const int64_t rows : {16, 64}) {
      transfer(fmt::format("all/copy_{}", rows), all, {Way::ThroughUb, rows, 512, {16}});
      transfer(fmt::format("all/copy_bypass_{}", rows), all,
               {.way = Way::ThroughUb, .rows = rows, .work = {16}, .bypass = true});
    }
    for (const auto& [name, way] :
         {std::pair{"load", Way::ToUb}, {"store", Way::FromUb}, {"copy", Way::ThroughUb}})
      transfer(fmt::format("all/dirty_{}", name), all, {way, 64, 1024, {6}}, kOnDirtyL2);
  }

  void l2_size() {
    const auto tiles_in = [&](int64_t sixteenths, int blocks, int64_t tile_bytes) {
      return std::max<int64_t>(
          1, std::max(chip_.memory.l2_bytes, 16 * kMiB) * sixteenths / 16 / blocks / tile_bytes);
    };
    const int64_t most_rows = std::clamp<int64_t>(chip_.capacity[Space::L1] / 2048, 1, 256);
    int64_t number = 0;
    // Each is a little more than a size that L2 could have, where the time depends most on that.
    for (const int64_t sixteenths : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24, 32, 48}) {
      // The time falls in steps of a tile on each core, so each probe has its steps elsewhere.
      const int64_t rows = most_rows - most_rows * (number++ * 5 % 17) / 56;
      const int64_t places = tiles_in(sixteenths, chip_.cube_cores, rows * 2048) * 9 / 8 + 1;
      transfer(fmt::format("l2/size_{}_16ths", sixteenths), chip_.cube_cores,
               {.way = Way::ToL1,
                .rows = rows,
                .row_bytes = 2048,
                .work = {places * (sixteenths > 24   ? 3
                                   : sixteenths > 10 ? 4
                                                     : 6)},
                .places = places,
                .zigzag = true});
    }
    // From 1/6 to 3 times its size.
    for (int step = -41; step <= 25; ++step)
      l2_edge(static_cast<double>(std::max(chip_.memory.l2_bytes, 16 * kMiB)) * std::pow(1.045, step));
    const int all = chip_.vector_cores;
    for (const int64_t sixteenths : {8, 20, 36}) {
      transfer(fmt::format("l2/store_{}_16ths", sixteenths), all,
               {Way::FromUb, 160, 1024, {tiles_in(sixteenths, all, 160 * kKiB)}});
      transfer(fmt::format("l2/copy_{}_16ths", sixteenths), all,
               {Way::ThroughUb, 88, 1024, {tiles_in(sixteenths, all, 176 * kKiB)}});
    }
  }

  void whole_kernels() {
    const auto generated = [&](const std::string& ladder, const std::string& variant, int blocks,
                               auto* generator, const std::string& settings) {
      add(
          fmt::format("{}/{}", ladder, variant), blocks,
          [&](ManualKernel& kernel) { generator(kernel, blocks, Settings(settings)); }, {}, ladder);
    };
    for (const auto& [ladder, rows] : {std::pair{"small_add", 96}, {"large_add", 1536}}) {
      const int all = chip_.vector_cores;
      for (const auto& [blocks, tile, buffers] : {std::tuple{all, 16384, 2},
                                                  {all, 8192, 1},
                                                  {all, 1024, 2},
                                                  {(all + 3) / 4, 8192, 2},
                                                  {(all + 3) / 4, 4096, 1}})
        generated(
            ladder, fmt::format("{}_cores_{}x{}", blocks, buffers, tile), blocks, add_kernel,
            fmt::format("rows={} cols=8192 tile={} buffers={} x0=0 y0=32768 z0=65536 x1=98304 y1=131072 "
                        "z1=163840",
                        rows, tile, buffers));
    }
    for (const auto& [ladder, size] :
         {std::pair{"thin_gemm", "m=128 n=6144 k=2048"}, {"gemm", "m=1536 n=2048 k=1024"}})
      for (const auto& [blocks, steps, eager] : {std::tuple{chip_.cube_cores, 4, 1},
                                                 {chip_.cube_cores, 2, 0},
                                                 {chip_.cube_cores, 1, 0},
                                                 {(chip_.cube_cores + 1) / 2, 4, 1},
                                                 {(chip_.cube_cores + 2) / 3, 1, 0}})
        generated(
            ladder, fmt::format("{}_cores_{}_steps", blocks, steps), blocks, gemm_kernel,
            fmt::format("{0} order=strips strip=4 tile_m=128 steps_a={1} steps_b={1} prefetch={2} out=f16",
                        size, steps, eager));
  }

  const Chip& chip_;
  std::string_view filter_;
};

}  // namespace

std::vector<Probe> suite_for(const Chip& chip, std::string_view filter) {
  SuiteWriter writer(chip, filter);
  writer.whole_suite();
  if (writer.probes.empty())
    fail("no probe of the suite has '{}' in its name; one is called 'port/to_ub_long'", filter);
  return std::move(writer.probes);
}

std::vector<Probe> edge_probes(const Chip& chip, const std::vector<double>& sizes) {
  SuiteWriter writer(chip, {});
  for (const double bytes : sizes) writer.l2_edge(bytes);
  return std::move(writer.probes);
}

}  // namespace ptolab::validation
