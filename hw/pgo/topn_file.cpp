#include "hw/pgo/topn_file.h"

#include <algorithm>
#include <cstring>

#include "hw/results/readers.h"
#include "support/error.h"
#include "support/files.h"

namespace ptolab {
namespace {

using autofuse::AutofuseTilingData;

constexpr size_t kHeaderBytes = 40;
constexpr uint32_t kRecordHeaderBytes = 32;
constexpr int64_t kMostFileBytes = int64_t{256} << 20;
constexpr uint64_t kMostReprBytes = uint64_t{16} << 20;

template <class Number>
void append(std::string& bytes, Number value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t size, std::string_view field) {
    if (size > rest_.size())
      fail("the file is cut short: {} needs {} bytes, but {} remain", field, size, rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class Number>
  Number number(std::string_view field) {
    Number value;
    std::memcpy(&value, take(sizeof value, field).data(), sizeof value);
    return value;
  }

  size_t remaining() const { return rest_.size(); }

 private:
  std::string_view rest_;
};

void check_repr_length(uint64_t length) {
  if (length == 0 || length > kMostReprBytes)
    fail("repr_len must be from 1 to {}, but is {}", kMostReprBytes, length);
}

/// Any program's repr starts with the launch size, which need not be read from the struct to be checked.
void check_stated_block_dim(const TopnRecord& record) {
  constexpr std::string_view kItem = ".block_dim = ";
  const size_t at = record.repr.find(kItem);
  if (at == std::string::npos) return;
  const int64_t stated = std::strtoll(record.repr.c_str() + at + kItem.size(), nullptr, 10);
  if (stated != record.block_dim) fail("block_dim is {}, but its repr says {}", record.block_dim, stated);
}

void check(const TopnRecord& record) {
  check_repr_length(record.repr.size());
  if (record.repr.find('\0') != std::string::npos) fail("its repr holds a NUL");
  if (record.workspace < 0)
    fail("workspace must be from 0 to 2^63-1, but is {}", static_cast<uint64_t>(record.workspace));
  if (record.block_dim < 1 || record.block_dim > UINT32_MAX)
    fail("block_dim must be from 1 to {}, but is {}", UINT32_MAX, record.block_dim);
  check_stated_block_dim(record);
  const std::optional<std::string> choices = choices_of(record);
  if (!choices) return;
  const TopnRecord implied = topn_record(tiling_of(record), *choices);
  if (implied.workspace != record.workspace)
    fail("workspace is {}, but its tiling says {}", record.workspace, implied.workspace);
  if (implied != record) fail("its repr does not describe its tiling");
}

TopnRecord read_record(ByteReader& reader, uint32_t tiling_size) {
  const auto repr_length = reader.number<uint64_t>("repr_len");
  TopnRecord record;
  record.workspace = reader.number<int64_t>("workspace");
  record.block_dim = reader.number<int64_t>("block_dim");
  const auto hash = reader.number<uint64_t>("tiling_hash");
  check_repr_length(repr_length);
  record.tiling = reader.take(tiling_size, "the tiling");
  record.repr = reader.take(repr_length, "the repr");
  if (hash != tiling_hash(record.tiling))
    fail("tiling_hash is {:#018x}, but its tiling hashes to {:#018x}", hash, tiling_hash(record.tiling));
  check(record);
  return record;
}

}  // namespace

uint64_t tiling_hash(std::string_view bytes) {
  uint64_t hash = 1469598103934665603U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 1099511628211U;
  return hash;
}

std::string image_of(const AutofuseTilingData& tiling) {
  return {reinterpret_cast<const char*>(&tiling), sizeof tiling};
}

AutofuseTilingData tiling_of(const TopnRecord& record) {
  AutofuseTilingData tiling{};
  std::memcpy(&tiling, record.tiling.data(), std::min(sizeof tiling, record.tiling.size()));
  return tiling;
}

TopnRecord topn_record(const AutofuseTilingData& tiling, const std::string& choices) {
  AutofuseTilingData hashed = tiling;
  hashed.choices_hash = static_cast<uint32_t>(tiling_hash(choices));
  return {image_of(hashed), autofuse::repr_of(hashed, choices), static_cast<int64_t>(hashed.workspace0),
          hashed.block_dim};
}

std::optional<std::string> choices_of(const TopnRecord& record) {
  const size_t item = record.repr.find(".choices_hash = ");
  if (record.tiling.size() != sizeof(AutofuseTilingData) || item == std::string::npos) return std::nullopt;
  const size_t mark = record.repr.find(autofuse::kChoicesMark, item);
  if (mark == std::string::npos) return "";
  const size_t begin = mark + std::strlen(autofuse::kChoicesMark);
  return record.repr.substr(begin, record.repr.find('\n', begin) - begin);
}

std::string tiling_words(std::string_view tiling) {
  std::string words;
  for (size_t at = 0; at < tiling.size(); at += sizeof(int32_t)) {
    int32_t word = 0;
    std::memcpy(&word, tiling.data() + at, std::min(sizeof word, tiling.size() - at));
    words += fmt::format("{}{}", at > 0 ? " " : "", word);
  }
  return words;
}

std::string search_line(std::string_view tiling, double nanoseconds) {
  return fmt::format("{} # {:g}", tiling_words(tiling), nanoseconds);
}

std::string to_topn_bytes(const std::vector<TopnRecord>& records) {
  if (records.empty() || records.size() > kMostTopn)
    fail("a top-N file holds from 1 to {} records, but there are {}", kMostTopn, records.size());
  std::string bytes = fmt::format("{}1", kTopnMagicStart);
  for (const size_t field :
       {size_t{1}, size_t{0}, records.size(), records[0].tiling.size(), size_t{kRecordHeaderBytes}})
    append(bytes, static_cast<uint32_t>(field));
  for (const TopnRecord& record : records) {
    check(record);
    if (record.tiling.empty() || record.tiling.size() != records[0].tiling.size())
      fail("the tilings of a top-N file must have one size, above 0");
    append(bytes, uint64_t{record.repr.size()});
    append(bytes, record.workspace);
    append(bytes, record.block_dim);
    append(bytes, tiling_hash(record.tiling));
    bytes += record.tiling + record.repr;
  }
  return bytes;
}

TopnFile parse_topn(std::string_view bytes, const TopnExpectations& expected) {
  if (bytes.size() < kHeaderBytes || bytes.size() > kMostFileBytes)
    fail("a top-N file has from {} to {} bytes, but this has {}", kHeaderBytes, kMostFileBytes, bytes.size());
  ByteReader reader(bytes);
  if (reader.take(kTopnMagicStart.size(), "the magic") != kTopnMagicStart)
    fail("the magic is not {0}1 or {0}2", kTopnMagicStart);
  const int in_magic = reader.take(1, "the magic")[0] - '0';
  const auto version = reader.number<uint32_t>("version");
  if (version != 1 && version != 2)
    fail("top-N version {} is not supported; this ptolab reads 1 and 2", version);
  if (static_cast<int>(version) != in_magic)
    fail("the version is {0}, but the magic is not {1}{0}", version, kTopnMagicStart);
  if (const auto flags = reader.number<uint32_t>("flags"); flags != 0)
    fail("flags must be 0, but is {}", flags);
  const auto count = reader.number<uint32_t>("count");
  if (count < 1 || int64_t{count} > expected.topn)
    fail("count must be from 1 to {}, but is {}", expected.topn, count);
  const auto tiling_size = reader.number<uint32_t>("tiling_size");
  if (tiling_size == 0) fail("tiling_size is 0");
  if (expected.tiling_size && tiling_size != *expected.tiling_size)
    fail("tiling_size must be {}, but is {}", *expected.tiling_size, tiling_size);
  if (const auto size = reader.number<uint32_t>("record_header_size"); size != kRecordHeaderBytes)
    fail("record_header_size must be {}, but is {}", kRecordHeaderBytes, size);

  TopnFile file{in_magic};
  for (uint32_t i = 0; i < count; ++i) {
    try {
      file.records.push_back(read_record(reader, tiling_size));
    } catch (const InputError& error) {
      fail("record {} of {}: {}", i + 1, count, error.what());
    }
  }
  if (reader.remaining() > 0) fail("{} bytes remain after the last record", reader.remaining());
  return file;
}

TopnFile read_topn(const std::string& path, const TopnExpectations& expected) {
  const std::string bytes = read_file(path, kMostFileBytes, "the limit for top-N files");
  try {
    return parse_topn(bytes, expected);
  } catch (const InputError& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace ptolab
