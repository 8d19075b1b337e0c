#include "compiler/ir/op_table.h"

#include <unordered_map>

#include "support/error.h"

namespace ptolab {
namespace {

using A = Accepts;
using C = CostClass;
using F = Formula;
using O = OpCode;

constexpr uint8_t kNever = 0;
constexpr uint8_t kOnFirst = 1;
constexpr uint8_t kOnEither = 3;

/// An op's name in .pto and its spelling in C++.
struct Names {
  std::string_view pto;
  std::string_view cpp;
};

constexpr OpDef integer(Names name, O code) {
  return {name.pto, code, "% , % {} : t0 =0", "ii", {}, name.cpp};
}
constexpr OpDef real(Names name, O code) { return {name.pto, code, "% , % {} : t0 =0", "ff", {}, name.cpp}; }
constexpr OpDef cast(std::string_view name, O code) { return {name, code, "% {} : t0 to r", "s"}; }

constexpr OpDef tile(Names name, TileOpInfo info) { return {name.pto, O::Tile, "", "", info, name.cpp}; }
constexpr OpDef unary(Names name, F formula, A accepts, uint8_t in_place = kOnFirst) {
  return tile(name, {Form::Elementwise, formula, 1, 0, formula == F::Rsqrt, in_place, accepts, C::Unary});
}
constexpr OpDef binary(Names name, F formula, A accepts = A::Numbers) {
  return tile(name, {Form::Elementwise, formula, 2, 0, false, kOnEither, accepts, C::Binary});
}
constexpr OpDef with_scalar(Names name, F formula, A accepts = A::Numbers, uint8_t in_place = kOnFirst) {
  return tile(name, {Form::Elementwise, formula, 1, 1, false, in_place, accepts, C::WithScalar});
}
constexpr OpDef by_row(Names name, F formula, A accepts = A::Numbers) {
  return tile(name, {Form::RowBroadcast, formula, 2, 0, true, kOnFirst, accepts, C::RowBroadcast});
}
constexpr OpDef by_column(Names name, F formula, A accepts = A::Numbers) {
  return tile(name, {Form::ColBroadcast, formula, 2, 0, false, kOnFirst, accepts, C::ColBroadcast});
}
constexpr OpDef row_reduce(Names name, F formula) {
  return tile(name, {Form::RowReduce, formula, 1, 0, true, kNever, A::Numbers, C::RowReduce});
}
constexpr OpDef column_reduce(Names name, F formula) {
  return tile(name, {Form::ColReduce, formula, 1, 0, formula == F::Add, kNever, A::Numbers, C::ColReduce});
}
constexpr OpDef matmul(Names name, Form form) {
  const uint8_t sources = form == Form::Matmul ? 2 : 3;
  const uint8_t on_accumulator = form == Form::MatmulAccumulate ? 4 : kNever;
  return tile(name, {form, F::None, sources, 0, false, on_accumulator, A::Any, C::Matmul});
}

constexpr OpDef kTable[] = {
    integer({"arith.addi", "{a} + {b}"}, O::AddI),
    integer({"arith.subi", "{a} - {b}"}, O::SubI),
    integer({"arith.muli", "{a} * {b}"}, O::MulI),
    integer({"arith.divsi", "{a} / {b}"}, O::DivSI),
    integer({"arith.divui", "{ua} / {ub}"}, O::DivUI),
    integer({"arith.ceildivsi", "ceil_div({a}, {b})"}, O::CeilDivSI),
    integer({"arith.floordivsi", "floor_div({a}, {b})"}, O::FloorDivSI),
    integer({"arith.remsi", "{a} % {b}"}, O::RemSI),
    integer({"arith.remui", "{ua} % {ub}"}, O::RemUI),
    integer({"arith.minsi", "{a} < {b} ? {a} : {b}"}, O::MinSI),
    integer({"arith.maxsi", "{a} > {b} ? {a} : {b}"}, O::MaxSI),
    integer({"arith.minui", "{ua} < {ub} ? {a} : {b}"}, O::MinUI),
    integer({"arith.maxui", "{ua} > {ub} ? {a} : {b}"}, O::MaxUI),
    integer({"arith.andi", "{a} & {b}"}, O::AndI),
    integer({"arith.ori", "{a} | {b}"}, O::OrI),
    integer({"arith.xori", "{a} ^ {b}"}, O::XorI),
    integer({"arith.shli", "{ua} << {b}"}, O::ShlI),
    integer({"arith.shrsi", "int64_t({a}) >> {b}"}, O::ShrSI),
    integer({"arith.shrui", "{ua} >> {b}"}, O::ShrUI),
    real({"arith.addf", "{a} + {b}"}, O::AddF),
    real({"arith.subf", "{a} - {b}"}, O::SubF),
    real({"arith.mulf", "{a} * {b}"}, O::MulF),
    real({"arith.divf", "{a} / {b}"}, O::DivF),
    real({"arith.minimumf", "{b} < {a} || {b} != {b} ? {b} : {a}"}, O::MinF),
    real({"arith.maximumf", "{b} > {a} || {b} != {b} ? {b} : {a}"}, O::MaxF),
    {"arith.negf", O::NegF, "% : t0 =0", "f", {}, "-({a})"},
    {"arith.cmpi", O::CmpI, "predicate , % , % : t0 =i1", "ii"},
    {"arith.select", O::Select, "% , % , % : t1 =1", "iss", {}, "{a} ? {b} : {c}"},
    {"arith.constant", O::Constant},
    cast("arith.index_cast", O::Cast),
    cast("arith.index_castui", O::CastUnsigned),
    cast("arith.trunci", O::Cast),
    cast("arith.extsi", O::Cast),
    cast("arith.extui", O::CastUnsigned),
    cast("arith.fptosi", O::Cast),
    cast("arith.sitofp", O::Cast),
    cast("arith.truncf", O::Cast),
    cast("arith.extf", O::Cast),
    cast("builtin.unrealized_conversion_cast", O::Cast),
    {"pto.get_block_idx", O::BlockIndex, "=i64"},
    {"pto.get_block_num", O::BlockCount, "=i64"},
    {"pto.get_subblock_idx", O::SubblockIndex, "=i64"},
    {"pto.get_subblock_num", O::SubblockCount, "=i64"},
    {"pto.declare_local_array", O::DeclareArray, "-> r"},
    {"pto.local_array_get", O::ArrayGet, "% [ % ] : t0 -> r", "ai"},
    {"pto.local_array_set", O::ArraySet, "% [ % ] , % : t0 , t2", "ais"},

    {"scf.for", O::For},
    {"scf.if", O::If},
    {"scf.yield", O::Yield},
    {"func.return", O::Return},
    {"func.call", O::Call},
    {"pto.section.cube", O::CubeSection},
    {"pto.section.vector", O::VectorSection},

    {"pto.addptr", O::AddPointer, "% , % {} : t0 -> r", "pi"},
    {"pto.make_tensor_view", O::MakeView, "% , shape = [ %* ] ,? strides = [ %* ] {} : r", "pi*"},
    {"pto.get_tensor_view_dim", O::ViewDimension, "% , % : t0 -> r", "vi"},
    {"pto.partition_view", O::Partition, "% , offsets = [ %* ] , sizes = [ %* ] {} : t0 window", "vi*"},
    {"pto.alloc_tile", O::AllocTile},
    {"pto.declare_tile", O::DeclareTile, "{} -> r"},
    {"pto.tassign", O::Assign, "% , % {} : t0 -> r", "ti"},
    {"pto.alloc_multi_tile", O::AllocMultiTile},
    {"pto.multi_tile_get", O::Slot, "% [ % ] {} : t0 -> r", "mi"},
    {"pto.subview", O::Subview},
    {"pto.treshape", O::Reinterpret, "% {} : t0 -> r", "t"},
    {"pto.bitcast", O::Reinterpret, "% {} : t0 -> r", "t"},
    {"pto.set_validshape", O::SetValidShape, "% , % , % {} : t0", "tii"},
    {"pto.get_validshape", O::GetValidShape, "% {} : t0 =index =index", "t"},

    {"pto.set_flag", O::SetFlag, "[ pipe , pipe , event ] {}"},
    {"pto.wait_flag", O::WaitFlag, "[ pipe , pipe , event ] {}"},
    {"pto.set_flag_dyn", O::SetFlag, "[ pipe , pipe , % ] {}", "i"},
    {"pto.wait_flag_dyn", O::WaitFlag, "[ pipe , pipe , % ] {}", "i"},
    {"pto.record_event", O::SetFlag, "[ class , class , event ] {}"},
    {"pto.wait_event", O::WaitFlag, "[ class , class , event ] {}"},
    {"pto.barrier", O::Barrier, "pipe {}"},
    {"pto.barrier_sync", O::Barrier, "[ class ] {}"},
    {"pto.sync.set", O::CrossSet},
    {"pto.sync.wait", O::CrossWait},
    {"pto.set_cross_block", O::CrossSet},
    {"pto.wait_cross_block", O::CrossWait},
    {"pto.set_intra_block", O::CrossSet},
    {"pto.wait_intra_block", O::CrossWait},
    {"pto.syncall", O::GridBarrier},
    // The model has no scalar cache to clean and no flag table to point at.
    {"pto.set_ffts", O::NoEffect, "% : t0", "p"},
    {"pto.cmo.cacheinvalid", O::NoEffect},
    {"pto.fence.barrier_all", O::NoEffect},

    {"pto.reserve_buffer", O::ReserveBuffer, "{} -> r"},
    {"pto.import_reserved_buffer", O::ImportBuffer, "{} -> r"},
    {"pto.aic_initialize_pipe", O::InitializeFifo},
    {"pto.aiv_initialize_pipe", O::InitializeFifo},
    {"pto.tpush_to_aiv", O::Push, "( % : t0 ) {}", "t"},
    {"pto.tpush_to_aic", O::Push, "( % : t0 ) {}", "t"},
    {"pto.tpop_from_aic", O::Pop, "shape? {} -> r", "i*"},
    {"pto.tpop_from_aiv", O::Pop, "shape? {} -> r", "i*"},
    {"pto.tfree_from_aic", O::Free, "{}"},
    {"pto.tfree_from_aiv", O::Free, "{}"},

    {"pto.initialize_l2l_pipe", O::LoweredFifo, "{} ( typed* ) {} -> r", "i*"},
    {"pto.initialize_l2g2l_pipe", O::LoweredFifo, "{} ( typed* ) {} -> r", "pi*"},
    {"pto.tpush", O::LoweredFifo, "( % , % : t0 , t1 ) {} {}", "tq"},
    {"pto.tpop", O::LoweredFifo, "( % , % : t0 , t1 ) {} {}", "tq"},
    {"pto.tfree", O::LoweredFifo, "( % : t0 ) {} {}", "q"},

    {"pto.load_scalar", O::LoadScalar, "% [ % ] {} : t0 -> r", "pi"},
    {"pto.store_scalar", O::StoreScalar, "% , % [ % ] {} : t1 , t0", "spi"},

    tile({"pto.tload", "TLOAD"}, {Form::Load, F::None, 0, 0, false, kNever, A::Any, C::Move}),
    tile({"pto.tstore", "TSTORE"}, {Form::Store, F::None, 1, 0, false, kNever, A::Any, C::Move}),
    tile({"pto.tmov", "TMOV"}, {Form::Move, F::None, 1, 0, false, kOnFirst, A::Any, C::Move}),
    tile({"pto.textract", "TEXTRACT"}, {Form::Extract, F::None, 1, 2, false, kNever, A::Any, C::Move}),
    tile({"pto.tinsert", "TINSERT"}, {Form::Insert, F::None, 1, 2, false, kNever, A::Any, C::Move}),
    tile({"pto.tcvt", "TCVT"}, {Form::Convert, F::None, 1, 0, true, kOnFirst, A::Any, C::Convert}),
    tile({"pto.texpands", "TEXPANDS"}, {Form::Fill, F::None, 0, 1, false, kNever, A::Any, C::Fill}),
    tile({"pto.trowexpand", "TROWEXPAND"},
         {Form::RowExpand, F::None, 1, 0, false, kNever, A::Any, C::RowExpand}),
    tile({"pto.tcolexpand", "TCOLEXPAND"},
         {Form::ColExpand, F::None, 1, 0, false, kNever, A::Any, C::ColExpand}),
    tile({"pto.tgather", "TGATHER"}, {Form::Gather, F::None, 2, 0, true, kNever, A::Any, C::Gather}),
    tile({"pto.ttrans", "TTRANS"}, {Form::Transpose, F::None, 1, 0, true, kNever, A::Any, C::Transpose}),
    tile({"pto.tfillpad", "TFILLPAD"}, {Form::FillPad, F::None, 1, 0, false, kOnFirst, A::Any, C::FillPad}),
    tile({"pto.tfillpad_inplace", "TFILLPAD_INPLACE"},
         {Form::FillPad, F::None, 1, 0, false, kOnFirst, A::Any, C::FillPad}),
    tile({"pto.tfillpad_expand", "TFILLPAD_EXPAND"},
         {Form::FillPad, F::None, 1, 0, false, kNever, A::Any, C::FillPad}),
    tile({"pto.tconcat", "TCONCAT"}, {Form::Concat, F::None, 2, 0, false, kNever, A::Any, C::Concat}),
    tile({"pto.tci", "TCI"}, {Form::Iota, F::None, 0, 1, true, kNever, A::Integers, C::Iota}),
    tile({"pto.tcmp", "TCMP"}, {Form::Compare, F::None, 2, 0, false, kNever, A::Numbers, C::Binary}),
    tile({"pto.tcmps", "TCMPS"}, {Form::Compare, F::None, 1, 1, false, kNever, A::Numbers, C::WithScalar}),
    tile({"pto.tsel", "TSEL"}, {Form::Select, F::None, 3, 0, true, kNever, A::Any, C::Select}),
    tile({"pto.tgetval", "GetValue"},
         {Form::GetElement, F::None, 1, 1, false, kNever, A::Any, C::ScalarAccess}),
    tile({"pto.tsetval", "SetValue"},
         {Form::SetElement, F::None, 0, 2, false, kNever, A::Any, C::ScalarAccess}),
    tile({"pto.tprint", "TPRINT"}, {Form::Print, F::None, 1, 0, false, kNever, A::Any, C::None}),
    matmul({"pto.tmatmul", "TMATMUL"}, Form::Matmul),
    matmul({"pto.tmatmul.acc", "TMATMUL_ACC"}, Form::MatmulAccumulate),
    matmul({"pto.tmatmul.bias", "TMATMUL_BIAS"}, Form::MatmulBias),
    matmul({"pto.tgemv", "TGEMV"}, Form::Matmul),
    matmul({"pto.tgemv.acc", "TGEMV_ACC"}, Form::MatmulAccumulate),
    matmul({"pto.tgemv.bias", "TGEMV_BIAS"}, Form::MatmulBias),
    unary({"pto.tabs", "TABS"}, F::Abs, A::Numbers),
    unary({"pto.tneg", "TNEG"}, F::Neg, A::Numbers),
    unary({"pto.trelu", "TRELU"}, F::Relu, A::Numbers),
    unary({"pto.texp", "TEXP"}, F::Exp, A::Floats),
    unary({"pto.tlog", "TLOG"}, F::Log, A::Floats),
    unary({"pto.tsqrt", "TSQRT"}, F::Sqrt, A::Floats),
    unary({"pto.trsqrt", "TRSQRT"}, F::Rsqrt, A::Floats, kNever),
    unary({"pto.trecip", "TRECIP"}, F::Recip, A::Numbers, kNever),
    unary({"pto.tnot", "TNOT"}, F::Not, A::Integers),
    binary({"pto.tadd", "TADD"}, F::Add),
    binary({"pto.tsub", "TSUB"}, F::Sub),
    binary({"pto.tmul", "TMUL"}, F::Mul),
    binary({"pto.tdiv", "TDIV"}, F::Div),
    binary({"pto.tmax", "TMAX"}, F::Max),
    binary({"pto.tmin", "TMIN"}, F::Min),
    binary({"pto.tand", "TAND"}, F::And, A::Integers),
    binary({"pto.tor", "TOR"}, F::Or, A::Integers),
    with_scalar({"pto.tadds", "TADDS"}, F::Add),
    with_scalar({"pto.tsubs", "TSUBS"}, F::Sub),
    with_scalar({"pto.tmuls", "TMULS"}, F::Mul),
    with_scalar({"pto.tdivs", "TDIVS"}, F::Div),
    with_scalar({"pto.tmaxs", "TMAXS"}, F::Max),
    with_scalar({"pto.tmins", "TMINS"}, F::Min),
    with_scalar({"pto.tlrelu", "TLRELU"}, F::LeakyRelu, A::Floats),
    with_scalar({"pto.taxpy", "TAXPY"}, F::Axpy, A::Floats, kNever),
    by_row({"pto.trowexpandadd", "TROWEXPANDADD"}, F::Add),
    by_row({"pto.trowexpandsub", "TROWEXPANDSUB"}, F::Sub),
    by_row({"pto.trowexpandmul", "TROWEXPANDMUL"}, F::Mul),
    by_row({"pto.trowexpanddiv", "TROWEXPANDDIV"}, F::Div),
    by_row({"pto.trowexpandmax", "TROWEXPANDMAX"}, F::Max),
    by_row({"pto.trowexpandmin", "TROWEXPANDMIN"}, F::Min),
    by_row({"pto.trowexpandexpdif", "TROWEXPANDEXPDIF"}, F::ExpOfDifference, A::Floats),
    by_column({"pto.tcolexpandadd", "TCOLEXPANDADD"}, F::Add),
    by_column({"pto.tcolexpandsub", "TCOLEXPANDSUB"}, F::Sub),
    by_column({"pto.tcolexpandmul", "TCOLEXPANDMUL"}, F::Mul),
    by_column({"pto.tcolexpanddiv", "TCOLEXPANDDIV"}, F::Div),
    by_column({"pto.tcolexpandmax", "TCOLEXPANDMAX"}, F::Max),
    by_column({"pto.tcolexpandmin", "TCOLEXPANDMIN"}, F::Min),
    by_column({"pto.tcolexpandexpdif", "TCOLEXPANDEXPDIF"}, F::ExpOfDifference, A::Floats),
    row_reduce({"pto.trowsum", "TROWSUM"}, F::Add),
    row_reduce({"pto.trowmax", "TROWMAX"}, F::Max),
    row_reduce({"pto.trowmin", "TROWMIN"}, F::Min),
    row_reduce({"pto.trowprod", "TROWPROD"}, F::Mul),
    column_reduce({"pto.tcolsum", "TCOLSUM"}, F::Add),
    column_reduce({"pto.tcolmax", "TCOLMAX"}, F::Max),
    column_reduce({"pto.tcolmin", "TCOLMIN"}, F::Min),
    column_reduce({"pto.tcolprod", "TCOLPROD"}, F::Mul),
};

}  // namespace

std::span<const OpDef> op_table() { return kTable; }

const OpDef* find_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const OpDef*> rows;
    for (const OpDef& row : kTable) rows[row.name] = &row;
    rows["return"] = rows["func.return"];
    rows["call"] = rows["func.call"];
    rows["pto.subset"] = rows["pto.subview"];
    return rows;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const OpDef& op_named(std::string_view name) {
  const OpDef* info = find_op(name);
  if (info == nullptr) throw InternalError(fmt::format("{} is not in the op table", name));
  return *info;
}

}  // namespace ptolab
