#include "compiler/ir/builder.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/scalar_op.h"
#include "compiler/ir/structuring.h"
#include "compiler/ir/verifier.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

Operands joined(const Operand& first, const Operands& second, const Operands& third) {
  Operands all{first};
  all.insert(all.end(), second.begin(), second.end());
  all.insert(all.end(), third.begin(), third.end());
  return all;
}

}  // namespace

Type Operand::type() const {
  return owner_ == nullptr ? Type::scalar(Element::Index) : owner_->function_.type_of(value_);
}

Operand arithmetic(std::string_view name, const Operand& a, const Operand& b) {
  if (Builder* builder = a.owner_ != nullptr ? a.owner_ : b.owner_)
    return builder->define("v", a.type(), name, {a, b});
  return evaluate_integer(op_named(name).code, Element::Index, a.number_.value(), b.number_.value())
      .value_or(0);
}

Index operator+(const Index& a, const Index& b) {
  return a.is(0) ? b : b.is(0) ? a : arithmetic("arith.addi", a, b);
}
Index operator-(const Index& a, const Index& b) { return b.is(0) ? a : arithmetic("arith.subi", a, b); }
Index operator*(const Index& a, const Index& b) {
  return a.is(0) || b.is(1) ? a : b.is(0) || a.is(1) ? b : arithmetic("arith.muli", a, b);
}
Index operator/(const Index& a, const Index& b) {
  return a.is(0) || b.is(1) ? a : arithmetic("arith.divsi", a, b);
}
Index operator%(const Index& a, const Index& b) {
  return a.is(0) || b.is(1) ? 0 : arithmetic("arith.remsi", a, b);
}
Index ceil_div(const Index& a, const Index& b) { return b.is(1) ? a : arithmetic("arith.ceildivsi", a, b); }

Value Builder::value_of(const Operand& operand) {
  return operand.number_ ? editor_.constant(*operand.number_) : operand.value_;
}

Op Builder::make(std::string_view name, const Operands& operands, const NamedAttributes& attributes,
                 const Immediates& immediates) {
  Op op{.info = &op_named(name), .immediates = immediates, .location = location_};
  op.operands.reserve(operands.size());
  for (const Operand& operand : operands) op.operands.push_back(value_of(operand));
  for (const auto& [key, text] : attributes) op.attributes.set(key, text);
  if (op.info->form.empty()) op.info = &form_of(op, function_);
  return op;
}

void Builder::check(const Op& op) const try {
  verify_op(op, function_, arch_);
} catch (const InputError& error) {
  if (author_ == Author::User) throw;
  throw InternalError(fmt::format("the generated kernel is malformed: {}", error.what()));
}

void Builder::append(Op op) {
  spend_work();
  check(op);
  block_->ops.push_back(std::move(op));
}

Operand Builder::append(Op op, std::string hint, Type result) {
  const Value value = op.results.emplace_back(function_.add_value(std::move(hint), std::move(result)));
  append(std::move(op));
  return {this, value};
}

void Builder::fill(Block& block, const Body& body) {
  Block* outer = std::exchange(block_, &block);
  if (body) body();
  block_ = outer;
}

Operand Builder::argument(std::string name, Type type, size_t place) {
  std::vector<Value>& arguments = function_.body.arguments;
  const Value value = function_.add_value(std::move(name), std::move(type));
  arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(std::min(place, arguments.size())), value);
  return {this, value};
}

void Builder::op(std::string_view name, const Operands& operands, const NamedAttributes& attributes,
                 const Immediates& immediates) {
  append(make(name, operands, attributes, immediates));
}

Operand Builder::define(std::string hint, Type result, std::string_view name, const Operands& operands,
                        const NamedAttributes& attributes, const Immediates& immediates) {
  return append(make(name, operands, attributes, immediates), std::move(hint), std::move(result));
}

Operand Builder::constant(Element element, Word value) {
  const Word held = is_float(element) ? as_word(round_to(element, as_real(value))) : wrap_to(element, value);
  return {this, editor_.constant(held, element)};
}

Operand Builder::compare(Predicate predicate, const Operand& a, const Operand& b) {
  return define("test", Type::scalar(Element::I1), "arith.cmpi", {a, b}, {},
                {static_cast<int64_t>(predicate)});
}

Operand Builder::select(const Operand& condition, const Operand& a, const Operand& b) {
  return define("pick", a.type(), "arith.select", {condition, a, b});
}

Operand Builder::cast(std::string_view name, const Operand& value, Element to) {
  return define(std::string(kElementNames[to]), Type::scalar(to), name, {value});
}

Index Builder::core_number(std::string_view name) {
  const Operand number =
      define(std::string(name.substr(name.find('_') + 1)), Type::scalar(Element::I64), name);
  return cast("arith.index_cast", number, Element::Index);
}

Operand Builder::view(const Operand& pointer, const Operands& shape, const Operands& strides,
                      bool transposed) {
  return define("view",
                {TypeKind::View, pointer.type().element, {}, std::vector<int64_t>(shape.size(), kDynamic)},
                "pto.make_tensor_view", joined(pointer, shape, strides),
                {{"layout", transposed ? "#pto.layout<dn>" : "#pto.layout<nd>"}});
}

Operand Builder::window(const Operand& view, const Operands& offsets, const Operands& sizes) {
  Type type{TypeKind::Window, view.type().element};
  for (const Index& size : sizes) type.shape.push_back(size.constant().value_or(kDynamic));
  return define("part", std::move(type), "pto.partition_view", joined(view, offsets, sizes));
}

Operand Builder::allocate(std::string hint, Element element, const TileType& tile, const Index& valid_rows,
                          const Index& valid_cols, std::optional<int64_t> address) {
  const Operand none = Operand::absent();
  return define(
      std::move(hint), {TypeKind::Tile, element, tile}, "pto.alloc_tile",
      {address ? constant(Element::I64, *address) : none, tile.valid_rows == kDynamic ? valid_rows : none,
       tile.valid_cols == kDynamic ? valid_cols : none});
}

Operand Builder::subview(const Operand& tile, int64_t rows, int64_t cols, const std::array<Index, 2>& offsets,
                         const std::array<Index, 2>& valid) {
  Type part = tile.type();
  part.tile.rows = static_cast<int>(rows);
  part.tile.cols = static_cast<int>(cols);
  part.tile.valid_rows = part.tile.valid_cols = kDynamic;
  return define("window", std::move(part), "pto.subview", {tile, offsets[0], offsets[1], valid[0], valid[1]});
}

void Builder::signal(std::string_view name, Pipe pipe, int id) {
  op(name, {}, {}, {static_cast<int64_t>(pipe), 0, id});
}

void Builder::loop(std::string hint, const Index& from, const Index& to, const Index& step,
                   const std::function<void(const Index&)>& body) {
  if (from.constant() && to.constant() && step.constant() && ceil_div(to - from, step).is(1))
    return body(from);
  loop(std::move(hint), from, to, step, {}, [&](const Index& counter, const Operands&) {
    body(counter);
    return Operands{};
  });
}

// An op with regions is checked while they are empty, so that no op is checked again for each one around it.
Operands Builder::loop(std::string hint, const Index& from, const Index& to, const Index& step,
                       const Operands& first,
                       const std::function<Operands(const Index&, const Operands&)>& body) {
  Op op = make("scf.for", {from, to, step});
  Block& block = op.regions.emplace_back();
  check(op);
  const Index counter(this, block.arguments.emplace_back(function_.add_value(std::move(hint), from.type())));
  Operands carried;
  Operands results;
  for (const Operand& value : first) {
    op.operands.push_back(value_of(value));
    carried.push_back({this, block.arguments.emplace_back(function_.add_value("carried", value.type()))});
    results.push_back({this, op.results.emplace_back(function_.add_value("last", value.type()))});
  }
  fill(block, [&] {
    if (const Operands next = body(counter, carried); !next.empty())
      block.ops.push_back(make("scf.yield", next));
  });
  block_->ops.push_back(std::move(op));
  return results;
}

void Builder::branch(const Operand& condition, const Body& then, const Body& otherwise) {
  append(make_if(value_of(condition), {}, location_));
  std::vector<Block>& sides = block_->ops.back().regions;
  fill(sides[0], then);
  fill(sides[1], otherwise);
}

Operands Builder::branch(const Operand& condition, const Body& then, const Body& otherwise,
                         const std::function<std::vector<std::array<Operand, 2>>()>& join) {
  const Location where = location_;
  branch(condition, then, otherwise);
  Op& op = block_->ops.back();
  Operands results;
  std::array<std::vector<Value>, 2> yielded;
  for (const std::array<Operand, 2>& sides : join()) {
    const Type type = sides[sides[0].is_absent() ? 1 : 0].type();
    for (size_t side = 0; side < sides.size(); ++side)
      yielded[side].push_back(value_of(sides[side].is_absent() ? constant(type.element, 0) : sides[side]));
    results.push_back({this, op.results.emplace_back(function_.add_value("chosen", type))});
  }
  for (size_t side = 0; side < yielded.size(); ++side)
    append_yield(op.regions[side].ops, std::move(yielded[side]), where);
  return results;
}

Operands Builder::repeat(const Operands& first, const std::function<Repetition(const Operands&)>& body) {
  Op op = make("scf.while", first);
  Block& block = op.regions.emplace_back();
  Operands carried;
  Operands results;
  for (const Operand& value : first)
    carried.push_back({this, block.arguments.emplace_back(function_.add_value("carried", value.type()))});
  fill(block, [&] {
    const Repetition end = body(carried);
    Operands yielded = end.results;
    yielded.insert(yielded.end(), end.next.begin(), end.next.end());
    for (const Operand& value : yielded)
      results.push_back({this, op.results.emplace_back(function_.add_value("last", value.type()))});
    results.resize(end.results.size());
    yielded.push_back(end.again);
    block.ops.push_back(make("scf.yield", yielded));
  });
  block_->ops.push_back(std::move(op));
  return results;
}

void Builder::section(CoreKind core, const Body& body) {
  op(core == CoreKind::Cube ? "pto.section.cube" : "pto.section.vector");
  fill(block_->ops.back().regions.emplace_back(), body);
}

Function Builder::finish(std::string name, const NamedAttributes& attributes) {
  block_->ops.push_back(make("func.return", {}));
  editor_.apply();
  function_.name = std::move(name);
  for (const auto& [key, text] : attributes) function_.attributes.set(key, text);
  return std::move(function_);
}

}  // namespace ptolab
