#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/space/classes.hpp"

namespace conjure {

/// `apply(r, z)` sets z = M⁻¹r whatever z held, ordered on the space's stream; CG needs M symmetric and
/// definite. `update()` is called before a solve when the matrix's values have changed.
template <class M, class T>
concept Preconditioner =
    Scalar<T> && std::move_constructible<M> && requires(M& m, View<const T> r, View<T> z) {
      m.apply(r, z);
      m.update();
    };

namespace detail {

/// A diagonal M, which solvers fuse into their own loops: one value, a table, or a value for each row.
template <class T>
struct Pointwise {
  T constant = 1;
  const T* values = nullptr;
  ClassIndex classes{};
  T inverse = 1 / constant;

  CONJURE_HD T operator()(Index i) const {
    if (values == nullptr) return constant;
    return load_constant(values + (classes.narrow != nullptr || classes.wide != nullptr ? classes(i) : i));
  }

  CONJURE_HD T inverse_of(T d) const { return values == nullptr ? inverse : 1 / d; }

  Index bytes_per_row() const {
    if (classes.narrow != nullptr) return 1;
    if (classes.wide != nullptr) return 2;
    return values != nullptr ? sizeof(T) : 0;
  }
};

template <class T>
struct Divide {
  static constexpr int sums = 0;
  Pointwise<T> diagonal;
  const T* r;
  T* z;

  CONJURE_HD T read(Index i) const { return r[i] / diagonal(i); }

  CONJURE_HD Sums<0> write(Index i, T quotient) const {
    z[i] = quotient;
    return {};
  }
};

/// Any preconditioner behind one type, so that methods are compiled once. The default is none: M = I.
template <class T>
class AnyPreconditioner {
 public:
  AnyPreconditioner() = default;

  template <class M>
    requires(!std::same_as<M, AnyPreconditioner> && Preconditioner<M, T>)
  CONJURE_COLD explicit AnyPreconditioner(M preconditioner) {
    const auto owned = std::make_shared<M>(std::move(preconditioner));
    update_ = [owned] { owned->update(); };
    description_ = [owned]() -> std::string {
      if constexpr (requires { std::string(owned->description()); }) {
        return owned->description();
      } else {
        return "the caller's own";
      }
    };
    if constexpr (requires {
                    { pointwise_form(*owned) } -> std::same_as<Pointwise<T>>;
                  }) {
      pointwise_ = [owned] { return pointwise_form(*owned); };
    } else {
      apply_ = [owned](View<const T> r, View<T> z) { owned->apply(r, z); };
    }
    if constexpr (requires { Index{owned->rows()}; }) rows_ = owned->rows();
  }

  std::optional<Index> rows() const { return rows_; }
  void update() const { update_(); }
  std::string description() const { return description_(); }

  /// Valid until the next update.
  std::optional<Pointwise<T>> pointwise() const {
    return apply_ ? std::nullopt : std::optional(pointwise_());
  }

  template <class Space>
  void apply(const Space& space, const T* r, T* z, Index size) const {
    if (apply_) return apply_({r, size}, {z, size});
    run_plain(space, Elements{size}, Divide<T>{pointwise_(), r, z});
  }

 private:
  std::function<void()> update_ = [] {};
  std::function<std::string()> description_ = [] { return "none"; };
  std::function<Pointwise<T>()> pointwise_ = [] { return Pointwise<T>{}; };
  std::function<void(View<const T>, View<T>)> apply_;
  std::optional<Index> rows_;
};

}  // namespace detail
}  // namespace conjure
