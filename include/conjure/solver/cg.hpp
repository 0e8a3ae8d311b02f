// Preconditioned conjugate gradients. krylov/cg_phases.hpp says what each pass does to a row.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/solver/krylov/cg_base.hpp"
#include "conjure/solver/krylov/cg_products.hpp"
#include "conjure/solver/krylov/mixed_cg.hpp"
#include "conjure/solver/krylov/public_solver.hpp"
#include "conjure/solver/krylov/unfused_cg.hpp"

namespace conjure {

struct CgOptions {
  /// If false, PETSc's operations run one by one, to compare profiles.
  bool fuse = true;
};

namespace detail {

template <class T, class Space>
class CgMethod final : public CgBase<T, Space> {
  using Base = CgBase<T, Space>;
  using Base::system_, Base::z_, Base::q_, Base::r_, Base::driver_, Base::over_rows;

 public:
  /// `products` is null for the caller's operator.
  CgMethod(const System<T, Space>& system, std::shared_ptr<const CgProducts<T>> products)
      : Base(system), products_(std::move(products)), p_{this->vector(), this->vector()} {}

  /// Enqueues one iteration. Each half is as few passes as `plan` has found worth while.
  void iterate() const {
    // p = z + β p     q = A p     α = r·z / p·q     x += α p, an iteration or two late
    search();
    if (system_.fixed.has_penalty()) system_.fixed.clear(system_.team.space, q_.data());
    // r -= α q        z = M⁻¹r    β = r·z / last r·z, and the stopping test
    descend();
  }

  Index vectors_in_company() const override { return 5; }

  void keep_company() override {
    products_.reset();
    driver_.record_nothing();
  }

  Request<T> advance(int stage) const override {
    using For = typename Request<T>::For;
    if (stage == 0) return {For::product, direction(), q_.data(), driver_.gate()};
    if (stage == 1) {
      curvature();
      subtract();
      this->project();
      return {For::preconditioner, r_.data(), z_.data(), driver_.gate()};
    }
    measure();
    return {};
  }

  Progress run(const Restart<T>& restart) override {
    if constexpr (std::same_as<T, double>) {
      if (mixed_) return mixed_->run(restart);
    }
    turn_ = 0;
    const CgState<T> state = this->iterate_from(restart, p_[0].data(), p_[1].data(), true);
    if (state.steps_due > 0) system_.team.run(CgLastSteps<T>{state});
    return state;
  }

  CONJURE_COLD void plan() override {
    if constexpr (std::same_as<T, double>) {
      mixed_.reset();  // whose copy of the matrix makes room for the next
      mixed_ = MixedCg<Space>::attempt(system_, products_.get(), {p_[1].data(), z_.data(), p_[0].data()});
    }
    if (mixed_) return void(q_ = r_ = {});
    diagonal_ = system_.null_space.basis().empty() ? system_.preconditioner.pointwise() : std::nullopt;
    const Cost cost = system_.matrix.cost();
    // In the cache, a grid-wide sum costs more than a pass's bytes.
    const bool clears_q = system_.fixed.has_penalty();
    const bool resident = products_ && diagonal_ && cost.one_kernel && !clears_q && fits_in_cache(cost);
    fuses_direction_ = resident || (products_ && cost.fusion >= Fusion::expression);
    recomputes_ = products_ && !resident && !clears_q && diagonal_ && cost.fusion == Fusion::repetition;
    keep(q_, !recomputes_);
    keep(r_, !diagonal_);
    list_passes();
    if (!resident) return driver_.use_loop([this] { iterate(); }, system_.queue());
    driver_.use_resident({"CGPersistent", passes_.search.bytes + passes_.descend.bytes,
                          passes_.search.flops + passes_.descend.flops},
                         [this](int most) {
                           products_->run_resident(search_phase(), descend_phase<false>(), driver_.state(),
                                                   most);
                         });
  }

  Workspace<T> workspace() const override {
    return {r_.empty() ? p_[1].data() : r_.data(), z_.data(), p_[0].data()};
  }
  bool finds_first_z() const override { return mixed_ != nullptr; }
  void rehearse() const override { mixed_ ? mixed_->rehearse() : system_.team.run(CgLastSteps<T>{}); }

  CONJURE_COLD std::string description() const override {
    if (mixed_) return mixed_->description();
    std::string about =
        text((fuses_direction_ ? 1 : 2) + (products_ ? 0 : 1) + (diagonal_ ? 1 : 3), " passes an iteration");
    if (products_ && diagonal_) {
      const Index bytes =
          passes_.search.bytes + passes_.descend.bytes + (fuses_direction_ ? 0 : passes_.direction.bytes);
      const Index rows = greater<Index>(system_.team.rows, 1);
      about += text(" moving ", (bytes + rows / 2) / rows, " bytes a row");
    }
    return text(about, ", Ap ", recomputes_ ? "recomputed" : "stored", ", in ", driver_.description());
  }

 private:
  void search() const {
    if (fuses_direction_) return over_matrix(passes_.search, search_phase());
    const T* p = direction();
    if (products_) return over_matrix(passes_.search, CgCurvature<T>{q_.data()});
    system_.apply(p, q_.data());
    curvature();
  }

  void descend() const {
    if (recomputes_) return over_matrix(passes_.descend, descend_phase<true>());
    if (diagonal_) return over_rows(passes_.descend, descend_phase<false>());
    subtract();
    this->precondition();
    measure();
  }

  /// Returns the new p.
  const T* direction() const {
    over_rows(passes_.direction, CgDirection<T>{z_.data()});
    return p_[turn_++ % 2].data();
  }

  void curvature() const { over_rows(system_.pass("VecTDot", 2, 2), CgCurvature<T>{q_.data()}); }
  void subtract() const {
    over_rows(system_.pass("AXPY+Norm", 3, 4), CgSubtractAndTest<T>{this->subtraction()});
  }
  void measure() const { over_rows(system_.pass("Dot+Norm", 2, 4), CgMeasure<T>{{}, r_.data(), z_.data()}); }

  CgSearch<T> search_phase() const { return {{z_.data()}, q_.data()}; }

  template <bool Recompute>
  CgDescend<T, Recompute> descend_phase() const {
    return {{}, z_.data(), q_.data(), *diagonal_};
  }

  template <class Phase>
  void over_matrix(const Operation& operation, const Phase& phase) const {
    const Timed timed(system_.team.space, operation);
    products_->run(phase, driver_.state());
  }

  bool fits_in_cache([[maybe_unused]] const Cost& cost) const {
    if constexpr (ResidentSpace<Space>) {
      return system_.team.space.fits_in_cache(cost.bytes + system_.pass("", 5, 0, diagonal_).bytes);
    } else {
      return false;
    }
  }

  /// For the profile. x moves in every second pass, which counts as one and a half vectors.
  CONJURE_COLD void list_passes() {
    const auto with_product = [&](Operation pass) {
      const Operation product = system_.matrix.product(0);
      return Operation{pass.name, pass.bytes + product.bytes, pass.flops + product.flops};
    };
    passes_ = {
        system_.pass("AYPX+AXPY", 4.5, 4),
        with_product(fuses_direction_ ? system_.pass("AYPX+AXPY+MatMult+Dot", recomputes_ ? 4.5 : 5.5, 6)
                                      : system_.pass("MatMult+Dot", 2, 2)),
        recomputes_ ? with_product(system_.pass("MatMult+AXPY+PC+Dot+Norm", 3, 7, diagonal_))
                    : system_.pass("AXPY+PC+Dot+Norm", 3, 7, diagonal_)};
  }

  void keep(Buffer<T>& buffer, bool needed) const {
    if (needed == buffer.empty()) buffer = needed ? this->vector() : Buffer<T>();
  }

  std::shared_ptr<const CgProducts<T>> products_;
  Buffer<T> p_[2];
  std::unique_ptr<MixedCg<Space>> mixed_;  // which does all the work, if the preconditioner allows
  std::optional<Pointwise<T>> diagonal_;   // if it is fused; then r is not stored
  bool fuses_direction_ = false;           // into the product
  bool recomputes_ = false;                // A p in the second half; then q is not stored
  struct {
    Operation direction, search, descend;
  } passes_{};
  mutable unsigned turn_ = 0;  // which array has the new p, for an operator that cannot ask the state
};

template <class T, class Space>
std::unique_ptr<Method<T>> make_cg(const System<T, Space>& system,
                                   const std::shared_ptr<const CgProducts<T>>& products) {
  return std::make_unique<CgMethod<T, Space>>(system, products);
}

struct CgMaker {
  using Options = CgOptions;

  static auto of(const auto& a) {
    return [products = cg_products_if_any(a)](const auto& system) { return make_cg(system, products); };
  }

  /// Only a program that gives options compiles both forms.
  static auto of(const auto& a, Options options) {
    return [options, fused = of(a)](const auto& system) {
      return options.fuse ? fused(system) : make_unfused_cg(system);
    };
  }
};

}  // namespace detail

/// Conjugate gradients, for symmetric matrices that are positive or negative definite.
template <Operator A>
class Cg : public detail::PublicSolver<A, detail::CgMaker> {
 public:
  using detail::PublicSolver<A, detail::CgMaker>::PublicSolver;
};

template <Operator A>
Cg(const A&, CgOptions = {}) -> Cg<A>;
template <Operator A, Preconditioner<detail::ValueOf<A>> M>
Cg(const A&, M, CgOptions = {}) -> Cg<A>;

}  // namespace conjure
