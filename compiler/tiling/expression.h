#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/arithmetic.h"

namespace ptolab::graphs {

/// A value of a kernel that is being written: a name, or a pure op on other values. An op is written out only
/// when something uses it, once, and in the outermost block that has its operands.
class Expression {
 public:
  struct Node {
    std::optional<int64_t> constant;  ///< Of an index.
    std::string hint;
    std::string pattern;  ///< The op, with $0 to $9 for its operands.
    std::vector<Expression> operands;
    size_t depth = 0;
    std::string name;  ///< Once it has been written.
  };

  /// An index.
  Expression(int64_t value = 0);
  static Expression named(std::string name, size_t depth);
  static Expression of(std::string hint, std::string pattern, std::vector<Expression> operands = {});

  std::optional<int64_t> constant() const { return node_->constant; }
  bool is(int64_t value) const { return constant() == value; }
  Node& node() const { return *node_; }

 private:
  explicit Expression(Node node) : node_(std::make_shared<Node>(std::move(node))) {}

  std::shared_ptr<Node> node_;
};

// Arithmetic on indices, which folds constants. Quotients and remainders are for what is not negative.
Expression operator+(const Expression& a, const Expression& b);
Expression operator-(const Expression& a, const Expression& b);
Expression operator*(const Expression& a, const Expression& b);
Expression operator/(const Expression& a, const Expression& b);
Expression operator%(const Expression& a, const Expression& b);
using ptolab::ceil_div;
Expression ceil_div(const Expression& a, const Expression& b);
Expression smaller(const Expression& a, const Expression& b);
Expression larger(const Expression& a, const Expression& b);
/// `predicate` is one of arith.cmpi's.
Expression compare(std::string_view predicate, const Expression& a, const Expression& b,
                   std::string_view type = "index");
Expression select(const Expression& condition, const Expression& a, const Expression& b,
                  std::string_view type = "index");
Expression convert(std::string_view op, const Expression& value, std::string_view from, std::string_view to);

}  // namespace ptolab::graphs
