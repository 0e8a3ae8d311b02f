// A matrix or operator with all that an engine can ask of it, and the ways to build one.
#pragma once

#include <functional>
#include <memory>

#include "conjure/matrix/formats/table.hpp"
#include "conjure/runtime/engine/engine.hpp"
#include "conjure/solver/krylov/cg_products.hpp"

namespace conjure::detail {

template <class T, class Space>
struct Operand : AnyOperand {
  AnyMatrix<T, Space> matrix;
  std::shared_ptr<const CgProducts<T>> cg_products;
  std::function<void(const ValueParts<T>&)> update_values;  // empty if it is borrowed

  /// Borrows the caller's.
  template <Operator A>
  explicit Operand(const A& a) : Operand(AnyMatrix<T, Space>(a), cg_products_if_any(a)) {}

  /// Owns these, which were built from that input.
  template <class Parts>
  Operand(const std::shared_ptr<Parts>& parts, const MatrixInput<T>& given)
      : Operand(AnyMatrix<T, Space>(AnyOperator<T, Space>(parts), entries_of(*parts)),
                cg_products_of(*parts)) {
    parts->shares = given.shares;
    update_values = [parts](const ValueParts<T>& values) { parts->update_values(values); };
  }

 private:
  Operand(const AnyMatrix<T, Space>& a, const std::shared_ptr<const CgProducts<T>>& products)
      : AnyOperand{a.team().comm.rank(), a.team().comm.size()}, matrix(a), cg_products(products) {}
};

/// An operator of a caller that does not know the space.
template <class T, class Space>
class FunctionOperator {
 public:
  using value_type = T;
  using space_type = Space;

  FunctionOperator(const Space& space, Index rows, const std::function<void(const T*, T*)>& product)
      : space_(space), rows_(rows), product_(product) {}

  const Space& space() const { return space_; }
  Index rows() const { return rows_; }
  void apply(View<const T> x, View<T> y) const { product_(x.data(), y.data()); }

 private:
  Space space_;
  Index rows_;
  std::function<void(const T*, T*)> product_;
};

/// Those of the matrix whose pattern is to be shared.
template <class Parts, class T>
const Parts& parts_of_model(const MatrixInput<T>& given) {
  return dynamic_cast<const Parts&>(
      static_cast<const Operand<T, typename Parts::space_type>*>(given.model)->matrix.model());
}

/// Collective over the solver ranks.
template <class T, class Space>
using MatrixBuilder =
    std::function<Operand<T, Space>(const Space&, const MatrixInput<T>&, const FormatOptions&)>;

/// The builder for one solver rank alone.
template <class T, class Space>
Operand<T, Space> store_matrix(const Space& space, const MatrixInput<T>& given,
                               const FormatOptions& options) {
  using Parts = StoredParts<T, Space, AnyStorage<T, Space::lanes>>;
  if (given.model == nullptr)
    return Operand<T, Space>(std::make_shared<Parts>(space, assemble(space, given), options), given);
  const auto& model = parts_of_model<Parts>(given);
  return Operand<T, Space>(std::make_shared<Parts>(space, model, model.checked(given.values), options),
                           given);
}

}  // namespace conjure::detail
