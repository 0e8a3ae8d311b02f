// The passes of CG that run inside a matrix's product. They are the only part of it that is compiled for each
// format.
#pragma once

#include <memory>

#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/matrix/formats/stored.hpp"
#include "conjure/solver/krylov/cg_phases.hpp"

namespace conjure::detail {

template <class T>
struct CgProducts : Immovable {
  virtual ~CgProducts() = default;

  virtual void run(const CgSearch<T>& phase, CgState<T>* state) const = 0;
  virtual void run(const CgCurvature<T>& phase, CgState<T>* state) const = 0;
  virtual void run(const CgDescend<T, true>& phase, CgState<T>* state) const = 0;
  /// Only of a matrix in double precision.
  virtual void run_mixed(const CgSearch<double, float>& phase, CgState<double, float>* state) const = 0;
  virtual void run_mixed(const CgCurvature<double, float>& phase, CgState<double, float>* state) const = 0;
  /// Plain, of a matrix on one rank.
  virtual CsrData<T> rows() const = 0;
  /// Whole iterations in one persistent kernel, for a matrix whose cost says `one_kernel`.
  virtual void run_resident(const CgSearch<T>& search, const CgDescend<T, false>& descend, CgState<T>* state,
                            int most_iterations) const = 0;
};

template <class Parts, class T = typename Parts::value_type>
class CgProductsOf final : public CgProducts<T> {
 public:
  explicit CgProductsOf(const Parts& parts) : parts_(parts) {}

  void run(const CgSearch<T>& phase, CgState<T>* state) const override {
    parts_.template multiply<Fusion::expression>(phase, state);
  }

  void run(const CgCurvature<T>& phase, CgState<T>* state) const override { parts_.multiply(phase, state); }

  void run(const CgDescend<T, true>& phase, CgState<T>* state) const override {
    parts_.template multiply<Fusion::repetition>(phase, state);
  }

  void run_mixed([[maybe_unused]] const CgSearch<double, float>& phase,
                 [[maybe_unused]] CgState<double, float>* state) const override {
    if constexpr (std::same_as<T, double>) parts_.template multiply<Fusion::expression>(phase, state);
  }

  void run_mixed([[maybe_unused]] const CgCurvature<double, float>& phase,
                 [[maybe_unused]] CgState<double, float>* state) const override {
    if constexpr (std::same_as<T, double>) parts_.multiply(phase, state);
  }

  CONJURE_COLD CsrData<T> rows() const override {
    return plain_rows(parts_.space(), parts_.owned_block().sorted_rows().csr);
  }

  void run_resident([[maybe_unused]] const CgSearch<T>& search,
                    [[maybe_unused]] const CgDescend<T, false>& descend, [[maybe_unused]] CgState<T>* state,
                    [[maybe_unused]] int most_iterations) const override {
    if constexpr (!Parts::distributed && ResidentSpace<typename Parts::space_type>) {
      parts_.visit_layout([&](const auto& layout) {
        parts_.space().run_resident(state, most_iterations, Sweep{in_cache(layout), search},
                                    Sweep{in_cache(Elements{layout.rows}), descend});
      });
    }
  }

 private:
  const Parts& parts_;
};

/// It borrows the parts.
template <class Parts>
std::shared_ptr<const CgProducts<typename Parts::value_type>> cg_products_of(const Parts& parts) {
  return std::make_shared<CgProductsOf<Parts>>(parts);
}

/// Null for the caller's operator, into which nothing can be fused.
template <Operator A>
std::shared_ptr<const CgProducts<ValueOf<A>>> cg_products_if_any([[maybe_unused]] const A& a) {
  if constexpr (FusableMatrix<A>) {
    return cg_products_of(*Internals::of(a));
  } else {
    return {};
  }
}

}  // namespace conjure::detail
