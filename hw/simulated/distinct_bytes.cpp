#include "hw/simulated/distinct_bytes.h"

#include <utility>

namespace ptolab {
namespace {

/// Counting stops at so many scattered pieces, which keeps memory in bounds and the counts below the truth.
constexpr int64_t kMostPieces = 1 << 20;
/// Nothing real lies beyond, and sums of such addresses cannot overflow.
constexpr int64_t kHighestAddress = int64_t{1} << 56;

}  // namespace

int64_t FoldedBytes::add(const Region& region) {
  if (region.empty() || region.begin < 0 || region.begin > kHighestAddress) return 0;
  if (region.count == 1) return add_run(region.begin, region.run);
  if (region.pitch > kHighestAddress / region.count) return 0;
  if (pitch_ == 0) fold(region.pitch);
  int64_t added = 0;
  if (region.pitch != pitch_) {
    for (int64_t i = 0; i < region.count && pieces_ < kMostPieces; ++i)
      added += add_run(region.begin + i * region.pitch, region.run);
    return added;
  }
  const int64_t row = region.begin / pitch_, column = region.begin % pitch_;
  const int64_t columns = std::min(region.run, pitch_ - column);
  added = add_rectangle(row, region.count, column, columns);
  return added + add_rectangle(row + 1, region.count, 0, region.run - columns);
}

void FoldedBytes::fold(int64_t pitch) {
  const Runs runs = std::exchange(bands_.begin()->second, {});
  pitch_ = pitch;
  pieces_ = 0;
  for (const auto& [begin, end] : runs) add_run(begin, end - begin);
}

int64_t FoldedBytes::add_run(int64_t begin, int64_t length) {
  if (pitch_ == 0) return add_columns(bands_.begin()->second, begin, begin + length);
  const int64_t row = begin / pitch_, column = begin % pitch_;
  const int64_t head = std::min(length, pitch_ - column), whole_rows = (length - head) / pitch_;
  int64_t added = add_rectangle(row, 1, column, head);
  added += add_rectangle(row + 1, whole_rows, 0, pitch_);
  return added + add_rectangle(row + 1 + whole_rows, 1, 0, (length - head) % pitch_);
}

int64_t FoldedBytes::add_rectangle(int64_t row, int64_t rows, int64_t column, int64_t columns) {
  if (rows == 0 || columns == 0) return 0;
  // Most loads of a product read a tile again.
  for (auto band = std::prev(bands_.upper_bound(row));; ++band) {
    if (band->first >= row + rows) return 0;
    const auto after = band->second.upper_bound(column);
    if (after == band->second.begin() || std::prev(after)->second < column + columns) break;
  }

  const auto first = split_at(row), last = split_at(row + rows);
  int64_t added = 0;
  for (auto band = first; band != last; ++band)
    added += (std::next(band)->first - band->first) * add_columns(band->second, column, column + columns);
  for (auto band = first; band != bands_.end() && band->first <= row + rows;) {
    const bool repeats = band != bands_.begin() && std::prev(band)->second == band->second;
    if (repeats) pieces_ -= std::ssize(band->second);
    band = repeats ? bands_.erase(band) : std::next(band);
  }
  return added;
}

int64_t FoldedBytes::add_columns(Runs& runs, int64_t begin, int64_t end) {
  auto next = runs.upper_bound(begin);
  const bool extends = next != runs.begin() && std::prev(next)->second >= begin;
  const auto run = extends ? std::prev(next) : runs.emplace_hint(next, begin, begin);
  pieces_ += extends ? 0 : 1;
  int64_t had = run->second - run->first;
  run->second = std::max(run->second, end);
  for (; next != runs.end() && next->first <= run->second; next = runs.erase(next), --pieces_) {
    had += next->second - next->first;
    run->second = std::max(run->second, next->second);
  }
  return run->second - run->first - had;
}

FoldedBytes::Bands::iterator FoldedBytes::split_at(int64_t row) {
  const auto next = bands_.upper_bound(row), band = std::prev(next);
  if (band->first == row) return band;
  pieces_ += std::ssize(band->second);
  return bands_.emplace_hint(next, row, band->second);
}

void DistinctBytes::add(const Transfer& transfer) {
  if (pieces_ >= kMostPieces) return;
  const bool loads = transfer.use == GlobalUse::Read;
  const auto [entry, is_new] = buffers_.try_emplace(transfer.global.buffer);
  Buffer& buffer = entry->second;
  if (is_new) buffer.is_input = loads;
  buffer.is_workspace = buffer.is_workspace || (loads && !buffer.is_input);
  pieces_ -= buffer.touched.pieces() + buffer.written.pieces();
  transfer.global.for_each_region([&](const Region& region) {
    const int64_t added = buffer.touched.add(region);
    if (loads)
      read_bytes_ += static_cast<double>(added);
    else
      buffer.written_bytes += static_cast<double>(buffer.is_input ? buffer.written.add(region) : added);
  });
  pieces_ += buffer.touched.pieces() + buffer.written.pieces();
}

double DistinctBytes::written_bytes() const {
  double bytes = 0;
  for (const auto& [number, buffer] : buffers_) bytes += buffer.is_workspace ? 0 : buffer.written_bytes;
  return bytes;
}

}  // namespace ptolab
