// A preconditioner that the library does not have: two steps of iterative refinement with any other.
#pragma once

#include <conjure/precond/registry/row.hpp>

namespace conjure::detail {

template <class T, class Space>
class Twice final : public BuiltIn<T, Space> {
 public:
  Twice(const AnyMatrix<T, Space>& a, const AnyPreconditioner<T>& inner)
      : BuiltIn<T, Space>(a),
        inner_(inner),
        residual_(a.team().space, a.team().rows),
        step_(a.team().space, a.team().rows) {}

  const char* name() const override { return "twice"; }
  std::string describe() const override { return "twice " + inner_.description(); }

  void solve(const T* r, T* z, Gate gate) const override {
    const Team<Space>& team = this->team();
    inner_.apply(team.space, r, z, team.rows, gate);
    this->matrix().residual(r, z, -1, residual_.data());
    inner_.apply(team.space, residual_.data(), step_.data(), team.rows, gate);
    team.run(ScaledDifference<T>{z, 1, z, step_.data()});
  }

 private:
  void build() override {
    if (inner_.is_behind().value_or(true)) inner_.update();
  }

  AnyPreconditioner<T> inner_;
  Buffer<T> residual_;
  Buffer<T> step_;
};

struct TwiceRow {
  static constexpr PreconditionerKind kind{"twice", "two steps of the one that -inner_pc_type names",
                                           Reads::entries};

  struct Settings {
    PreconditionerChoice inner;
  };

  static void bind(FlagBinder& flags, auto& settings) {
    flags.with_prefix("inner_", [&] { settings.inner.bind(flags, "jacobi"); });
  }

  template <class T, class Space>  // NOLINTNEXTLINE(misc-no-recursion)
  static BuiltInPointer<T, Space> make(const Settings& settings, const PreconditionerInput<T, Space>& input) {
    return build_preconditioner<Twice<T, Space>>(input.matrix, settings.inner.make(input));
  }
};

}  // namespace conjure::detail
