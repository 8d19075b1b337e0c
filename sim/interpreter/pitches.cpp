#include "sim/interpreter/pitches.h"

#include "compiler/ir/ops/products.h"

namespace ptolab {
namespace {

/// `unit` is a power of two.
int32_t padded(int32_t size, int32_t unit) { return (size + unit - 1) & -unit; }

uint64_t digest_of(const Bands& bands) {
  auto digest = static_cast<uint64_t>(bands.space);
  for (const int64_t field :
       std::initializer_list<int64_t>{bands.begin, bands.end, bands.line_bytes, bands.pitch, bands.capacity,
                                      bands.count, bands.is_vector ? 0 : bands.padding})
    digest = mix_bits(digest + static_cast<uint64_t>(field));
  return digest;
}

/// Whether some band that both touch lies elsewhere for the reader.
bool disagree(const Bands& written, const Bands& read) {
  if (written.is_vector != read.is_vector)
    return (read.by_column ? read.count > 1 : read.length * read.line_bytes > kBoxBytes);
  const int32_t pitch = padded(read.pitch, written.padding);
  if (written.pitch == written.capacity && pitch == read.capacity) return false;
  if (written.capacity != read.capacity || written.line_bytes != read.line_bytes)
    return written.count > 1 && read.count > 1 &&
           written.pitch * written.line_bytes != pitch * read.line_bytes;
  // Each starts at its own first band, which lies where the capacity puts it.
  const int64_t band_bytes = read.capacity * read.line_bytes;
  const int64_t distance = read.begin - written.begin + (read.length - 1) * read.line_bytes;
  const int64_t first = (distance >= 0 ? distance : distance - band_bytes + 1) / band_bytes;
  const auto differ_at = [&](int64_t band) {
    return band * (written.pitch - written.capacity) != (band - first) * (pitch - read.capacity);
  };
  const int64_t low = std::max<int64_t>(first, 0);
  const int64_t high = std::min<int64_t>(first + read.count, written.count) - 1;
  return low <= high && (differ_at(low) || differ_at(high));
}

std::string describe(Arch arch, const Bands& written, const Bands& read) {
  if (written.is_vector != read.is_vector)
    return breach_message(
        read.site->name, arch,
        {arch == Arch::A5 ? "npu/a5/TMov.hpp:690" : "common/arch/memory/tmov_common.hpp:37",
         "fill the left tile of a pto.tgemv, and of no other product, from a mat tile of one row"},
        fmt::format("reads its left tile as {}, but {} at {} wrote {}", read.is_vector ? "one run" : "boxes",
                    written.site->name, line_name(written.site->where, read.site->where),
                    read.is_vector ? "boxes" : "one run"));
  const std::string_view unit = read.by_column ? "rows" : "columns";
  return breach_message(
      read.site->name, arch,
      {read.source,
       read.space == Space::L0C
           ? "give the acc tile as many rows as the left tile has valid ones, rounded up to 16, or "
             "store it with compact=1 and those valid rows"
           : "give the tile compact=1, and fill it with the valid shape that is multiplied"},
      fmt::format("reads {} with a pitch of {} {}, but {} at {} wrote it with a pitch of {}{}",
                  kSpaceNames[read.space], read.pitch, unit, written.site->name,
                  line_name(written.site->where, read.site->where), written.pitch,
                  read.pitch == written.pitch ? " from another first column" : ""));
}

enum class Exit : uint8_t { Store, Move, Extract, Insert };

/// How an op that copies out of an accumulator with so many valid rows reads it.
Bands read_of_sum(const Site& site, Arch arch, Exit exit, Space to, const TileType& type, const TileRef& tile,
                  int32_t valid_rows) {
  Bands bands(tile, site);
  const auto choose = [&](bool packed, std::string_view source) {
    bands.pitch = packed ? padded(valid_rows, tile.layout.box_rows) : tile.leading;
    bands.source = source;
  };
  const bool a5 = arch == Arch::A5;
  if (exit == Exit::Store)
    choose(type.compact == 1,
           a5 ? "common/arch/register/tstore_common.hpp:32" : "common/arch/memory/tstore_common.hpp:195");
  else if (exit == Exit::Move)
    choose(a5 && (type.valid_rows == kDynamic || type.valid_rows == tile.leading),
           a5 ? "npu/a5/TMov.hpp:126" : "common/arch/memory/tmov_common.hpp:28");
  else if (exit == Exit::Insert)
    choose(a5, a5 ? "npu/a5/TInsert.hpp:110" : "npu/a2a3/TInsert.hpp:119");
  else if (to == Space::UB)
    choose(type.compact == 1, "npu/a5/TExtract.hpp:474");
  else
    choose(false, a5 ? "npu/a5/TExtract.hpp:446" : "npu/a2a3/TExtract.hpp:44");
  return bands;
}

}  // namespace

Bands::Bands(const TileRef& tile, const Site& by)
    : site(&by), space(tile.space), by_column(tile.layout.column_major), capacity(tile.leading) {
  const TileLayout& layout = tile.layout;
  // The boxes of an accumulator are square, whatever its fractal says.
  const int32_t thickness = !by_column ? layout.box_rows : space == Space::L0C ? kBoxSide : layout.box_cols;
  const int32_t first = by_column ? tile.col : tile.row;
  const int32_t along = by_column ? tile.row : tile.col;
  const int32_t box = by_column ? layout.box_rows : layout.box_cols;
  pitch = length = padded(by_column ? tile.rows : tile.cols, box);
  count = padded((first & (thickness - 1)) + (by_column ? tile.cols : tile.rows), thickness) >>
          std::countr_zero(static_cast<uint32_t>(thickness));
  line_bytes = int64_t{thickness} * size_of(tile.element);
  begin = tile.address + int64_t{first & -thickness} * capacity * size_of(tile.element) +
          (along & -box) * line_bytes;
  end = begin + (int64_t{count - 1} * capacity + length) * line_bytes;
}

void Pitches::write(const Bands& bands) {
  std::vector<Bands>& written = written_[bands.space];
  std::erase_if(written, [&](const Bands& old) {
    const bool overlaps = old.begin < bands.end && bands.begin < old.end;
    if (overlaps) digest_ ^= digest_of(old);
    return overlaps;
  });
  written.push_back(bands);
  digest_ ^= digest_of(bands);
}

const Bands* Pitches::other_pitch(const Bands& read) const {
  for (const Bands& written : written_[read.space])
    if (written.begin < read.end && read.begin < written.end && disagree(written, read)) return &written;
  return nullptr;
}

std::optional<std::string> Pitches::multiply(const TileOp& op, const ExecutedOp& executed) {
  const std::string_view source = op.arch == Arch::A5 ? "npu/a5/TMatmul.hpp:41" : "npu/a2a3/TMatmul.hpp:52";
  const TileRef& a = executed.source(0);
  std::optional<std::string> fault;
  for (int i = 0; i < executed.source_count(); ++i) {
    const TileRef& tile = executed.source(i);
    if (!tile.layout.boxed() || tile.space == Space::Scaling) continue;
    Bands read(tile, *executed.site);
    read.source = source;
    read.is_vector = i == 0 && ops::is_gemv(op);
    if (holds_scales(tile.space))
      read.pitch = padded(a.cols * ops::numbers_in(a.element), 2 * ops::kScaleGroup) / ops::kScaleGroup;
    if (const Bands* written = other_pitch(read); written != nullptr && !fault)
      fault = describe(op.arch, *written, read);
  }
  if (executed.work.destination.layout.boxed()) write(Bands(executed.work.destination, *executed.site));
  return fault;
}

void Pitches::fill(const TileOp& op, const ExecutedOp& executed) {
  const TileRef& tile = executed.work.destination;
  const TileType& from = op.sources()[0].tile();
  const TileType& to = op.main().tile();
  const bool transposes = from.box_order != to.box_order;
  const bool on_a2a3_left = op.arch == Arch::A2A3 && tile.space == Space::L0A;
  Bands bands(tile, *executed.site);
  bands.is_vector = tile.space == Space::L0A && from.rows == 1;
  if (transposes && on_a2a3_left && tile.element == Element::F32) bands.padding = kBoxSide;
  // Bytes are always packed when they are transposed, except by A2/A3's extract into L0A.
  const bool packs =
      to.compact == 1 || (transposes && size_of(tile.element) == 1 && !holds_scales(tile.space) &&
                          !(on_a2a3_left && !op.offsets().empty()));
  bands.pitch = packs ? padded(bands.length, bands.padding) : bands.capacity;
  write(bands);
}

std::optional<std::string> Pitches::follow(const TileOp& op, const ExecutedOp& executed,
                                           int32_t source_rows) {
  const Work& work = executed.work;
  if (work.cost_class == CostClass::Matmul) return multiply(op, executed);
  if (work.source_count == 0) return std::nullopt;
  const Space to = work.destination.space;
  if ((to == Space::L0A || to == Space::L0B || holds_scales(to)) && work.destination.layout.boxed())
    fill(op, executed);
  if (work.sources[0].space != Space::L0C || !work.sources[0].layout.boxed()) return std::nullopt;
  const Exit exit = op.window() != nullptr     ? Exit::Store
                    : op.offsets().empty()     ? Exit::Move
                    : op.main().def->at_offset ? Exit::Insert
                                               : Exit::Extract;
  const Bands read =
      read_of_sum(*executed.site, op.arch, exit, to, op.sources()[0].tile(), work.sources[0], source_rows);
  const Bands* written = other_pitch(read);
  return written == nullptr ? std::nullopt : std::optional(describe(op.arch, *written, read));
}

std::optional<std::string> Pitches::push(const Site& site, Arch arch, const TileType& type,
                                         const TileRef& valid) const {
  if (valid.space != Space::L0C || !valid.layout.boxed()) return std::nullopt;
  const Bands read = read_of_sum(site, arch, arch == Arch::A5 ? Exit::Move : Exit::Store, Space::UB, type,
                                 valid, valid.rows);
  const Bands* written = other_pitch(read);
  return written == nullptr ? std::nullopt : std::optional(describe(arch, *written, read));
}

}  // namespace ptolab
