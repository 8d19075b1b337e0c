#pragma once

#include <unordered_map>

#include "compiler/ir/structuring.h"
#include "compiler/text/type_parser.h"

namespace ptolab {

/// Each scalar field, with the indices that lead to it.
using StructType = std::vector<std::pair<std::vector<int64_t>, Element>>;

struct Aliases {
  TypeAliases types;
  std::map<std::string, StructType, std::less<>> structs;
  std::map<std::string, std::string, std::less<>> attributes;

  /// Reads `{...}` if it is next, with aliases replaced by what they stand for.
  void read_attributes(Scanner& in, Attributes& into) const;
  std::string_view resolve(std::string_view text) const;
  bool struct_follows(Scanner in) const;
  StructType read_struct(Scanner& in) const;
};

/// Reads the arguments and ops of one function. body_parser.cpp has names, blocks and the syntax of the
/// op table; special_syntax.cpp and control_syntax.cpp have the ops with a syntax of their own.
class BodyParser {
 public:
  BodyParser(Scanner& in, const Aliases& aliases, Function& function, int max_nesting)
      : in_(in), aliases_(aliases), function_(function), max_nesting_(max_nesting) {}

  void parse_argument();
  /// An argument of a declaration, which needs no name.
  void parse_unnamed_argument() { function_.body.arguments.push_back(function_.add_value("arg", type())); }
  void parse_body();
  /// `type` or `(type, ...)`.
  std::vector<Type> type_list();

 private:
  struct Binding {
    Value first;
    int count;
  };
  struct NewName {
    std::string_view name;
    int count;
    Location where;
  };

  void parse_block(Block& block, const std::vector<NewName>& arguments, const std::vector<Type>& types = {},
                   bool label_has_arguments = false);
  /// Up to a label, a jump or the closing brace.
  void parse_ops(Block& block);
  Op parse_op();
  const OpDef& parse_op_name();
  void parse_by_table(Op& op, std::vector<Type>& results);
  NewName new_name();
  void define(const NewName& name, std::span<const Type> types, std::vector<Value>& into);
  Value operand();
  void operand_list(Op& op);
  Type type();
  void attributes(Op& op) { aliases_.read_attributes(in_, op.attributes); }
  /// Reads a type, which must be the value's.
  void annotation(Value value);
  /// `%a, %b [{attributes}] : type, type`
  void typed_operands(Op& op);
  /// Reads `: (the operands' types) -> results`.
  std::vector<Type> function_type(const Op& op);
  int64_t immediate(std::string_view kind);

  void parse_special(Op& op, std::vector<Type>& results);
  void parse_constant(Op& op, std::vector<Type>& results);
  void parse_list_counts(Op& op, std::vector<Type>& results);
  void parse_for(Op& op, std::vector<Type>& results);
  void parse_if(Op& op, std::vector<Type>& results);
  void parse_call(Op& op, std::vector<Type>& results);
  void parse_subview(Op& op, std::vector<Type>& results);
  void parse_tile_op(Op& op, std::vector<Type>& results);
  /// What follows the attributes of a load. Returns how many operands it adds to the inputs.
  size_t parse_load_clauses(Op& op, size_t inputs);
  void parse_fifo_setup(Op& op);
  void parse_grid_barrier(Op& op);
  void parse_cache_op(Op& op);
  Type window_type(const Op& op);
  void parse_generic(Op& op, std::vector<Type>& results);

  /// Each of these two does nothing and returns false unless such an op is next.
  bool parse_struct_op(Block& block);
  bool skip_deallocation();
  void parse_struct_declaration(Block& block, const NewName& name);
  /// Without a result, it sets the field.
  void parse_struct_access(Block& block, const std::optional<NewName>& result, Location where);
  /// A memref argument that holds a FIFO's slots is a pointer.
  void retype_slot_buffers();

  void parse_while(Op& op, std::vector<Type>& results);
  void parse_dissolved(Op& op, std::vector<Type>& results);
  void parse_jump();
  std::string_view parse_label(Block& block, bool takes_arguments);
  void parse_further_blocks(Block& entry);
  void parse_token(Op& op);

  Scanner& in_;
  const Aliases& aliases_;
  Function& function_;
  int max_nesting_;
  int nesting_ = 0;
  std::unordered_map<std::string_view, Binding> visible_;
  std::vector<std::string_view> defined_;
  std::unordered_map<Value, int64_t> constants_;
  std::map<Value, StructType> structs_;  ///< By the array of the first field.
  std::vector<Value> memref_arguments_;
  ValueMap same_;  ///< For the results of a region that has been dissolved, what it yielded.
  /// Of the last op, with their labels.
  std::vector<std::pair<std::string_view, LabelledBlock::Jump>> jumps_;
};

}  // namespace ptolab
