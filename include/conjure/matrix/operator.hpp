#pragma once

#include <concepts>
#include <type_traits>

#include "conjure/matrix/coo.hpp"
#include "conjure/space/execution_space.hpp"
#include "conjure/space/view.hpp"

namespace conjure {
namespace detail {

template <class A>
using ValueOf = typename A::value_type;

template <class A>
using SpaceOf = std::remove_cvref_t<decltype(std::declval<const A&>().space())>;

/// The bases of the library's own matrices. A caller's class cannot have one by chance.
struct IsStored {};
struct IsDistributed {};

}  // namespace detail

/// Enough for every solver. `apply(x, y)` sets y = A x whatever y held, ordered on the space's stream.
template <class A>
concept Operator =
    Scalar<typename A::value_type> && ExecutionSpace<detail::SpaceOf<A>> &&
    requires(const A& a, View<const typename A::value_type> x, View<typename A::value_type> y) {
      { a.rows() } -> std::convertible_to<Index>;
      a.apply(x, y);
    };

/// An operator that can write its diagonal into a vector of its space, which is all that Jacobi needs.
template <class A>
concept OperatorWithDiagonal =
    Operator<A> && requires(const A& a, View<typename A::value_type> d) { a.diagonal(d); };

template <class A>
concept SparseMatrix = OperatorWithDiagonal<A> && requires(const A& a) {
  { a.columns() } -> std::convertible_to<Index>;
  { a.nonzeros() } -> std::convertible_to<Index>;
  { a.entries() } -> std::same_as<Coo<typename A::value_type>>;
};

namespace detail {

/// A `Csr`, `Dia` or `Ell`.
template <class A>
concept StoredMatrix = SparseMatrix<A> && std::derived_from<A, IsStored>;

/// One of those, or a `Distributed`: the library knows its entries, and fuses phases into its product.
template <class A>
concept FusableMatrix = StoredMatrix<A> || (Operator<A> && std::derived_from<A, IsDistributed>);

}  // namespace detail
}  // namespace conjure
