// Scalar arithmetic, control flow, and single elements of GM.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

OpDef on_integers(std::string_view name, std::string_view cpp, OpCode code,
                  std::vector<AttributeDef> attributes = {}) {
  return {name, cpp, code, "% , % {} : t0 =0", "ii", {}, std::move(attributes)};
}
OpDef on_floats(std::string_view name, std::string_view cpp, OpCode code) {
  return {name, cpp, code, "% , % {} : t0 =0", "ff", {}, {inert(text("fastmath"))}};
}
OpDef cast(std::string_view name, OpCode code) { return op(name, code, "% {} : t0 to r", "s"); }

}  // namespace

Family scalar_ops() {
  using enum OpCode;
  return {
      on_integers("arith.addi", "{a} + {b}", AddI, {inert(text("overflowFlags"))}),
      on_integers("arith.subi", "{a} - {b}", SubI, {inert(text("overflowFlags"))}),
      on_integers("arith.muli", "{a} * {b}", MulI, {inert(text("overflowFlags"))}),
      on_integers("arith.divsi", "{a} / {b}", DivSI),
      on_integers("arith.divui", "{ua} / {ub}", DivUI),
      on_integers("arith.ceildivsi", "ceil_div({a}, {b})", CeilDivSI),
      on_integers("arith.floordivsi", "floor_div({a}, {b})", FloorDivSI),
      on_integers("arith.remsi", "{a} % {b}", RemSI),
      on_integers("arith.remui", "{ua} % {ub}", RemUI),
      on_integers("arith.minsi", "{a} < {b} ? {a} : {b}", MinSI,
                  {flag(kIndexAttribute), integer(kIgnoredIndexAttribute)}),
      on_integers("arith.maxsi", "{a} > {b} ? {a} : {b}", MaxSI),
      on_integers("arith.minui", "{ua} < {ub} ? {a} : {b}", MinUI),
      on_integers("arith.maxui", "{ua} > {ub} ? {a} : {b}", MaxUI),
      on_integers("arith.andi", "{a} & {b}", AndI),
      on_integers("arith.ori", "{a} | {b}", OrI),
      on_integers("arith.xori", "{a} ^ {b}", XorI),
      on_integers("arith.shli", "{ua} << {b}", ShlI, {inert(text("overflowFlags"))}),
      on_integers("arith.shrsi", "int64_t({a}) >> {b}", ShrSI),
      on_integers("arith.shrui", "{ua} >> {b}", ShrUI),
      on_floats("arith.addf", "{a} + {b}", AddF),
      on_floats("arith.subf", "{a} - {b}", SubF),
      on_floats("arith.mulf", "{a} * {b}", MulF),
      on_floats("arith.divf", "{a} / {b}", DivF),
      on_floats("arith.minimumf", "{b} < {a} || {b} != {b} ? {b} : {a}", MinF),
      on_floats("arith.maximumf", "{b} > {a} || {b} != {b} ? {b} : {a}", MaxF),
      on_floats("arith.minnumf", "{b} < {a} || {a} != {a} ? {b} : {a}", MinNumF),
      on_floats("arith.maxnumf", "{b} > {a} || {a} != {a} ? {b} : {a}", MaxNumF),
      {"arith.negf", "-({a})", NegF, "% : t0 =0", "f"},
      op("arith.cmpi", CmpI, "predicate , % , % : t0 =i1", "ii"),
      op("arith.cmpf", CmpF, "order , % , % : t0 =i1", "ff"),
      {"arith.select", "{a} ? {b} : {c}", Select, "% , % , % : t1 =1", "iss"},
      op("arith.constant", Constant),
      cast("arith.index_cast", Cast),
      cast("arith.index_castui", CastUnsigned),
      cast("arith.trunci", Cast),
      cast("arith.extsi", Cast),
      cast("arith.extui", CastUnsigned),
      cast("arith.fptosi", Cast),
      cast("arith.sitofp", Cast),
      cast("arith.fptoui", CastUnsigned),
      cast("arith.uitofp", CastUnsigned),
      cast("arith.bitcast", CastBits),
      cast("arith.truncf", Cast),
      cast("arith.extf", Cast),
      cast("builtin.unrealized_conversion_cast", Cast),
      op("pto.get_block_idx", BlockIndex, "=i64"),
      op("pto.get_block_num", BlockCount, "=i64"),
      op("pto.get_subblock_idx", SubblockIndex, "=i64"),
      op("pto.get_subblock_num", SubblockCount, "=i64"),
      op("pto.declare_local_array", DeclareArray, "-> r"),
      op("pto.local_array_get", ArrayGet, "% [ indices ] : t0 -> r", "ai*"),
      op("pto.local_array_set", ArraySet, "% [ indices ] , % : t0 , tlast", "as*"),

      op("scf.for", For),
      op("scf.if", If),
      op("scf.while", While),
      op("scf.yield", Yield),
      op("scf.condition", Dissolved),
      op("scf.execute_region", Dissolved),
      op("pto.fusion_region", Dissolved),
      op("pto.yield", Dissolved),
      op("cf.br", Dissolved),
      op("cf.cond_br", Dissolved),
      op("pto.trap", Trap, "{}"),
      op("func.return", Return),
      op("func.call", Call, "", "", {text("callee")}),
      op("pto.print", NoEffect, "ins ( format , % : t0 ) {}", "s", {inert(text("format"))}),
      op("pto.section.cube", CubeSection),
      op("pto.section.vector", VectorSection),

      {.name = "pto.load_scalar",
       .code = LoadScalar,
       .syntax = "% [ % ] {} : t0 -> r",
       .kinds = "pi",
       .global_use = GlobalUse::Read},
      {.name = "pto.store_scalar",
       .code = StoreScalar,
       .syntax = "% , % [ % ] {} : t1 , t0",
       .kinds = "spi",
       .global_use = GlobalUse::Write},
  };
}

}  // namespace ptolab::ops
