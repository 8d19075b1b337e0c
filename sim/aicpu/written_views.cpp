#include "sim/aicpu/written_views.h"

// Boost 1.74's Geometry includes headers that Boost itself has deprecated.
#define BOOST_ALLOW_DEPRECATED_HEADERS
#include <algorithm>
#include <boost/geometry.hpp>
#include <boost/geometry/index/rtree.hpp>
#include <optional>

namespace ptolab {
namespace {

namespace geometry = boost::geometry;

/// A view's bytes, the number of its layout, and then its own dimensions.
enum : size_t { kBytes, kLayout, kFirstDimension, kAxes = kFirstDimension + TaskArgument::kMostDimensions };
/// The layout of views that are no boxes.
constexpr int64_t kIrregular = 0;
/// Beyond every view.
constexpr int64_t kFar = int64_t{1} << 50;
/// So few views are searched one by one, since a tree for each of a graph's buffers would be large.
constexpr size_t kMostWithoutTree = 16;

/// Half-open along each axis.
struct Place {
  std::array<int64_t, kAxes> begin{}, end{};

  bool meets(const Place& other) const {
    for (size_t axis = 0; axis < kAxes; ++axis)
      if (end[axis] <= other.begin[axis] || other.end[axis] <= begin[axis]) return false;
    return true;
  }
  bool contains(const Place& other) const {
    for (size_t axis = 0; axis < kAxes; ++axis)
      if (other.begin[axis] < begin[axis] || end[axis] < other.end[axis]) return false;
    return true;
  }
  bool operator<(const Place& other) const { return std::tie(begin, end) < std::tie(other.begin, other.end); }
};

/// Enters the view's dimensions, if it is a box in a row-major array with its strides.
bool place_as_box(const TaskArgument& view, Place& place) {
  if (view.rank == 0 || view.strides[view.rank - 1] != 1) return false;
  int64_t rest = view.start;
  for (int d = 0; d < view.rank; ++d) {
    if (view.strides[d] <= 0) return false;
    const int64_t begin = place.begin[kFirstDimension + d] = rest / view.strides[d];
    const int64_t end = place.end[kFirstDimension + d] = begin + view.shape[d];
    rest %= view.strides[d];
    if (d > 0 && (view.strides[d - 1] % view.strides[d] != 0 || end > view.strides[d - 1] / view.strides[d]))
      return false;
  }
  return true;
}

/// All that lies in the place's bytes and has one of those layouts.
Place by_bytes(Place place, int64_t first_layout, int64_t end_of_layouts) {
  std::fill(place.begin.begin() + kFirstDimension, place.begin.end(), 0);
  std::fill(place.end.begin() + kFirstDimension, place.end.end(), kFar);
  place.begin[kLayout] = first_layout;
  place.end[kLayout] = end_of_layouts;
  return place;
}

using Point = geometry::model::point<double, kAxes, geometry::cs::cartesian>;
using Box = geometry::model::box<Point>;

/// The tree's boxes are closed. Half a unit less keeps neighbours apart, and leaves each a volume.
Box box_of(const Place& place) {
  Point low, high;
  [&]<size_t... Axis>(std::index_sequence<Axis...>) {
    (low.set<Axis>(static_cast<double>(place.begin[Axis])), ...);
    (high.set<Axis>(static_cast<double>(place.end[Axis]) - 0.5), ...);
  }(std::make_index_sequence<kAxes>());
  return {low, high};
}

}  // namespace

class WrittenViews::Index {
 public:
  void add(const TaskArgument& view, const Writer& writer) {
    const auto [entry, fresh] = writers_.try_emplace(place_of(view));
    entry->second.push_back(writer);
    if (tree_) {
      if (fresh) tree_->insert(leaf_of(*entry));
    } else if (writers_.size() > kMostWithoutTree) {
      tree_.emplace();
      for (Entry& each : writers_) tree_->insert(leaf_of(each));
    }
  }

  void visit_overlapping(const TaskArgument& view, const Visitor& visit) {
    const Place place = place_of(view);
    const int64_t layout = place.begin[kLayout];
    std::vector<Entry*> found;
    if (layout != kIrregular) {
      find(place, found);
      find(by_bytes(place, 0, layout), found);
    }
    find(by_bytes(place, layout == kIrregular ? 0 : layout + 1, kFar), found);
    std::ranges::sort(found, [](const Entry* a, const Entry* b) { return a->first < b->first; });
    for (Entry* entry : found) {
      const bool covered = layout != kIrregular && place.contains(entry->first);
      std::erase_if(entry->second, [&](const Writer& writer) { return visit(writer, covered); });
      if (!entry->second.empty()) continue;
      if (tree_) tree_->remove(leaf_of(*entry));
      writers_.erase(writers_.find(entry->first));
    }
  }

 private:
  using Entry = std::pair<const Place, std::vector<Writer>>;
  using Leaf = std::pair<Box, Entry*>;
  using Layout = std::tuple<std::string, int, decltype(TaskArgument::strides)>;

  static Leaf leaf_of(Entry& entry) { return {box_of(entry.first), &entry}; }

  Place place_of(const TaskArgument& view) {
    Place place;
    place.end.fill(1);
    const int64_t size = element_bytes_of(view.type);
    place.begin[kBytes] = view.start * size;
    place.end[kBytes] = (view.start + view.span()) * size;
    if (Place box = place; place_as_box(view, box)) {
      const auto entry = layouts_.try_emplace({view.type, view.rank, view.strides}, layouts_.size() + 1);
      box.begin[kLayout] = entry.first->second;
      box.end[kLayout] = entry.first->second + 1;
      return box;
    }
    return place;
  }

  void find(const Place& place, std::vector<Entry*>& found) {
    if (tree_) {
      std::vector<Leaf> leaves;
      tree_->query(geometry::index::intersects(box_of(place)), std::back_inserter(leaves));
      for (const Leaf& leaf : leaves) found.push_back(leaf.second);
      return;
    }
    for (Entry& entry : writers_)
      if (entry.first.meets(place)) found.push_back(&entry);
  }

  std::map<Place, std::vector<Writer>> writers_;
  std::map<Layout, int64_t> layouts_;
  std::optional<geometry::index::rtree<Leaf, geometry::index::quadratic<8>>> tree_;
};

WrittenViews::WrittenViews() : index_(std::make_unique<Index>()) {}
WrittenViews::~WrittenViews() = default;

void WrittenViews::add(const TaskArgument& view, const Writer& writer) { index_->add(view, writer); }

void WrittenViews::visit_overlapping(const TaskArgument& view, const Visitor& visit) {
  index_->visit_overlapping(view, visit);
}

}  // namespace ptolab
