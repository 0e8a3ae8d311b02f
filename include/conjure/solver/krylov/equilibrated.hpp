// A system with each row divided by its size, S⁻¹A and M⁻¹S. A method that preconditions on the right then
// minimises a residual in which all rows count alike.
#pragma once

#include <memory>
#include <string>

#include "conjure/matrix/operators/relax.hpp"
#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

/// It keeps the fixed rows and the null space to itself, and shows no entries.
template <class T, class Space>
class EquilibratedOperator final : public OperatorModel<T, Space> {
 public:
  EquilibratedOperator(const System<T, Space>& system, const T* sizes)
      : OperatorModel<T, Space>(system.team, system.team.rows), system_(system), sizes_(sizes) {
    this->version.reset();
    this->has_diagonal = false;
  }

  void apply(const T* x, T* y, Gate gate) const override {
    system_.apply_in_range(x, y, gate);
    this->team.run(Divide<T>{{{1, sizes_}, y}, y, gate});
  }

  std::string format() const override { return "operator"; }
  std::string description() const override { return "equilibrated"; }

 private:
  System<T, Space> system_;
  const T* sizes_;
};

template <class T, class Space>
class EquilibratedPreconditioner final : public PreconditionerModel<T> {
 public:
  EquilibratedPreconditioner(const System<T, Space>& system, const T* sizes, T* scratch)
      : system_(system), sizes_(sizes), scratch_(scratch) {}

  const char* name() const override { return system_.preconditioner.name(); }
  std::string description() const override { return system_.preconditioner.description(); }
  std::optional<Index> rows() const override { return system_.team.rows; }
  std::optional<int> passes() const override { return system_.preconditioner.passes(); }
  void update() override {}

  void apply(View<const T> r, View<T> z, Gate gate) override {
    system_.team.run(Relax<T>{r.data(), scratch_, gate, r.data(), 1, sizes_});
    system_.precondition(scratch_, z.data(), gate);
  }

 private:
  System<T, Space> system_;
  const T* sizes_;
  T* scratch_;
};

/// It borrows both vectors. A right-hand side must be zero in the fixed rows.
template <class T, class Space>
CONJURE_COLD System<T, Space> equilibrated(const System<T, Space>& system, const T* sizes, T* scratch) {
  using Model = std::shared_ptr<const OperatorModel<T, Space>>;
  System<T, Space> scaled(
      AnyOperator<T, Space>(Model(std::make_shared<EquilibratedOperator<T, Space>>(system, sizes))));
  scaled.preconditioner = {std::make_shared<EquilibratedPreconditioner<T, Space>>(system, sizes, scratch)};
  return scaled;
}

}  // namespace conjure::detail
