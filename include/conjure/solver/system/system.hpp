// An operator with its preconditioner and null space, and what any method asks of them between its inner
// loops. Methods borrow it from a `SystemOwner`.
#pragma once

#include <cmath>
#include <limits>
#include <string>

#include "conjure/matrix/analysis/analysis.hpp"
#include "conjure/matrix/operators/any_operator.hpp"
#include "conjure/solver/krylov/driver.hpp"
#include "conjure/solver/null_space.hpp"
#include "conjure/solver/preconditioner.hpp"
#include "conjure/solver/result.hpp"

namespace conjure::detail {

/// Describes the residual in the workspace. The vectors there are scaled by a power of two, so that their
/// squares and products are far from overflow and underflow whatever the units of A and b.
struct Residual {
  double scale = 1;      // what the vectors have been multiplied by, beyond the scale that they came with
  double two_norm = 0;   // without that scale
  double tested = 0;     // likewise, in the norm of the stopping test
  double x_norm = 0;     // with no scale at all
  double rz = 0;         // r·z as stored
  bool definite = true;  // r·z is more than rounding

  /// From the comparison of r with x.
  static Residual of(const Comparison& both, Norm kind) {
    return {.two_norm = both.first_norm,
            .tested = kind == Norm::one ? both.first_one_norm : both.first_norm,
            .x_norm = both.second_norm};
  }
};

inline constexpr const char* nearly_singular_advice =
    "; if the matrix is singular but for its last digits, keep all digits, or take the null vector's part "
    "out of b and solve it as it is";

/// y /= d, or 0 where d is.
template <class T>
struct OverDiagonal {
  T* y;
  const T* d;

  CONJURE_HD void operator()(Index i) const { y[i] = d[i] != 0 ? y[i] / d[i] : 0; }
};

/// Its products and its preconditioner are those of the free rows: they keep a vector zero in the fixed ones.
template <class T, class Space>
struct System {
  AnyOperator<T, Space> matrix;
  Team<Space> team;
  AnyPreconditioner<T> preconditioner{};
  Projector<T> null_space{};
  bool transpose_shares_null_space = true;
  FixedRows<T> fixed{};
  bool refreshed = false;  // the preconditioner has followed new values
  Relaxation<T> relax{};   // with the matrix, if it is known to be stored

  explicit System(const AnyOperator<T, Space>& a) : matrix(a), team(a.team()) {}

  void apply(const T* x, T* y, Gate gate = nullptr) const {
    matrix.apply(x, y, gate);
    if (fixed.has_penalty()) fixed.clear(team.space, y);
  }

  void residual(const T* b, const T* x, double scale, T* r) const {
    matrix.residual(b, x, scale, r);
    fixed.clear(team.space, r);
  }

  /// Seeded elements in [-1, 1).
  void randomise(T* v, std::uint64_t seed) const {
    team.run(Tabulate<RandomAt, T>{{team.first_row, seed}, v});
    fixed.clear(team.space, v);
  }

  /// Takes out what no product can match, where that is known. The projection heeds no gate.
  void keep_in_range(T* v) const {
    if (transpose_shares_null_space) null_space.remove(team, v);
  }

  /// y = A x, projected as the tested residual is.
  void apply_in_range(const T* x, T* y, Gate gate) const {
    apply(x, y, gate);
    keep_in_range(y);
  }

  CONJURE_OUT_OF_LINE void precondition(const T* r, T* z, Gate gate = nullptr) const {
    preconditioner.apply(team.space, r, z, team.rows, gate);
    if (!preconditioner.pointwise()) fixed.clear(team.space, z);
  }

  /// out = A M⁻¹ in on the right, and M⁻¹A in on the left. What the first factor gives stays in `between`.
  void apply_preconditioned(Side side, const T* in, T* between, T* out, Gate gate) const {
    if (side == Side::left) {
      apply_in_range(in, between, gate);
      return precondition(between, out, gate);
    }
    precondition(in, between, gate);
    apply_in_range(between, out, gate);
  }

  /// Launches hide behind its kernels, so a graph for one step would not repay its recording.
  bool is_large(Index times = 1) const { return matrix.product(2).bytes > times * 100 << 20; }

  /// For a method all of whose own kernels decline to run once it has stopped, and which passes its gate on.
  Queue queue() const {
    const std::optional<int> passes = preconditioner.passes();
    if (!matrix.own_kernels() || !passes) return Queue::shallow();
    constexpr int most_recorded = 10'000;  // a larger graph takes longer to build than it saves
    const bool in_space = !team.transport || team.transport->can_be_recorded();
    // Nor would one for a few dozen iterations of multigrid, on a matrix of several times that size.
    const bool repays = refreshed ? !is_large() : *passes < 32 || !is_large(4);
    return {greater(2, (in_space ? 32 : 16) / *passes), in_space && *passes <= most_recorded && repays,
            team.transport != nullptr};
  }

  /// For the profile: a pass that moves this many vectors, and perhaps a diagonal, with these flops a row.
  Operation pass(const char* name, double vectors, Index flops,
                 const std::optional<Pointwise<T>>& diagonal = {}) const {
    const auto bytes = static_cast<Index>(vectors * sizeof(T) * static_cast<double>(team.rows));
    return {name, bytes + (diagonal ? diagonal->bytes_per_row() * team.rows : 0), flops * team.rows};
  }

  /// For a description: what an iteration moves with these products and other bytes, where that is known.
  CONJURE_COLD std::string traffic(int products, Index beside, bool preconditioner_fused) const {
    if (!matrix.own_kernels() || !preconditioner_fused) return {};
    const Index rows = greater<Index>(team.rows, 1);
    return text(" moving ", (products * matrix.product(2).bytes + beside + rows / 2) / rows, " bytes a row");
  }

  /// Projects r, and measures its plain norms and the 2-norm of x.
  Residual examine(const Workspace<T>& work, const T* x, Norm kind) const {
    keep_in_range(work.r);
    keep_in_range(work.r);  // the first leaves rounding the size of what it took, which may dwarf the rest
    const Comparison both = compare(team, work.r, x);
    return Residual::of(both, kind);
  }

  /// Goes on to z = M⁻¹r and the norms that need it.
  CONJURE_COLD void examine_further(const Workspace<T>& work, Norm kind, Residual& found) const {
    const auto rescale = [&](double factor, std::initializer_list<T*> vectors) {
      if (factor > 0x1p-20 && factor < 0x1p20) return false;
      for (T* v : vectors) team.run(ScaledDifference<T>{v, factor, v});
      found.scale *= factor;
      return true;
    };
    rescale(unit_scale(found.two_norm), {work.r});
    precondition(work.r, work.z);
    Comparison both = compare(team, work.r, work.z);
    if (rescale(unit_scale(std::sqrt(both.first_norm) * std::sqrt(both.second_norm)), {work.r, work.z})) {
      both = compare(team, work.r, work.z);
    }
    found.rz = both.dot;
    found.definite = magnitude(both.dot) > 16 * std::numeric_limits<T>::epsilon() * both.absolute_dot;
    if (kind == Norm::preconditioned) found.tested = both.second_norm / found.scale;
    if (kind == Norm::natural) {
      // Terms of both signs must not cancel into a small "norm". With a definite diagonal there are none.
      found.tested =
          std::sqrt(preconditioner.pointwise() ? both.absolute_dot : magnitude(both.dot)) / found.scale;
    }
    if (!is_finite(both.dot)) found.tested = both.dot;
  }

  double asymmetry(const Workspace<T>& work) const { return probe_asymmetry(matrix, fixed, work); }

  bool looks_symmetric(const Workspace<T>& work) const {
    return !(asymmetry(work) > rounding_of_matrix<T>());
  }

  /// A wrong null space would hide part of the residual from the stopping test, so it throws. So would one
  /// that the transpose does not share, for which it returns false.
  CONJURE_COLD bool check_null_space(const Projector<T>& given, const Workspace<T>& work) const {
    if (given.empty() || team.global_rows == 0) return true;
    bool shared = true;
    const auto check = [&](const T* vector, const std::string& name) {
      if (const std::string why = why_not_null(vector, work); !why.empty())
        fail(name, " is not in the matrix's null space: ", why);
      // For a random u with elements below 1, v·Au is seldom more than ‖Aᵀv‖.
      const double typical = gain(work.r, work.z);
      const Comparison with_image = compare(team, or_constant(vector, work.r), work.z);
      shared = shared &&
               magnitude(with_image.dot) <= 8 * rounding_of_matrix<T>() * typical * with_image.first_norm;
    };
    if (given.has_constant()) check(nullptr, "the constant vector");
    for (std::size_t k = 0; k < given.basis().size(); ++k)
      check(given.basis()[k].data(), text("null space vector ", k));
    return shared;
  }

  /// Of a vector, or of the constant if that is null. Without a reason, it leaves a random vector in r.
  CONJURE_COLD std::string why_not_null(const T* vector, const Workspace<T>& work) const {
    const T* v = or_constant(vector, work.r);
    if (!fixed.empty() &&
        fixed.norm(team, v) > greater(rounding_of_matrix<T>(), fixed.coupling()) * norm(team, v))
      return "it is not zero in the rows that fix a value";
    // Rows in large units would hide what the others do to it, so a second gain is over the diagonal.
    const bool stored = matrix.own_kernels();
    if (stored) matrix.model().diagonal(work.spare);
    const auto gains = [&](const T* u) {
      const double plain = gain(u, work.z);
      if (stored) team.space.for_each(team.rows, OverDiagonal<T>{work.z, work.spare});
      return Pair<double>{plain, stored ? norm(team, work.z) / norm(team, u) : 0};
    };
    const Pair<double> given = gains(v);
    randomise(work.r, 1);
    const Pair<double> typical = gains(work.r);
    if (given.first > rounding_of_matrix<T>() * typical.first) {
      return text("the matrix scales it by ", given.first, ", and a random vector by ", typical.first,
                  given.first < 1e-4 * typical.first && given.second < 1e-4 * typical.second
                      ? nearly_singular_advice
                      : "");
    }
    if (!(given.second > greater(1e-6, rounding_of_matrix<T>()) * typical.second)) return {};
    return text("with each row over its diagonal entry, the matrix scales it by ", given.second,
                ", and a random vector by ", typical.second);
  }

  const T* or_constant(const T* vector, T* room) const {
    if (vector == nullptr) team.space.for_each(team.rows, Fill<T>{room, 1});
    return vector != nullptr ? vector : room;
  }

  /// ‖A v‖ / ‖v‖.
  double gain(const T* v, T* image) const {
    apply(v, image);
    const Comparison both = compare(team, v, image);
    return both.second_norm / both.first_norm;
  }

  /// Throws if the vector holds NaN or Inf.
  CONJURE_COLD void check_finite(const T* v, const char* name) const {
    team.comm.agree([&] {
      if (const Index i = first_where(team.space, team.rows, NotFinite<T>{v}); i < team.rows) {
        fail("element ", team.name_of(i), " of ", name, " is ", fetch(team.space, v + i),
             " (counted from 0)");
      }
    });
  }
};

}  // namespace conjure::detail
