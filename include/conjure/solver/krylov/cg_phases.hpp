// CG's state, and what each of its passes does to a row. solver/cg.hpp has the loop.
//
// With a diagonal M = D only z is stored, and r = D z. There are two arrays for p, because a row's neighbours
// still read the old one. That also keeps the direction before, so x takes two steps at once in every second
// pass over p.
//
// T is the system's scalar, in which x is stored and products are summed. The other vectors are stored as V.
#pragma once

#include "conjure/solver/krylov/coefficients.hpp"
#include "conjure/solver/krylov/curvature.hpp"
#include "conjure/solver/krylov/driver.hpp"
#include "conjure/solver/preconditioner.hpp"
#include "conjure/space/loops/vector_phases.hpp"

namespace conjure::detail {

template <class T, class V = T>
struct CgState : Progress {
  T* x = nullptr;
  double per_row = 0;  // 1 / rows with a constant null space, and otherwise 0

  V* p = nullptr;      // the latest direction
  V* other = nullptr;  // the one before, and the place for the next
  double step = 0;     // what x has yet to take of each
  double other_step = 0;
  int steps_due = 0;

  double q_scale = 1;  // keeps a q in single precision within range
  double rz = 0;
  double pq = 0;  // 0 before the first iteration
  double alpha = 0;
  double beta = 0;
  double drift = 0;        // the mean of r, which rounding moves out of the matrix's range
  bool backward = false;   // each pass starts where the one before ended
  bool defers = true;      // whether x takes its steps late
  bool is_tested = false;  // this iteration, ahead of its preconditioner
  Curvature<T> curvature{};
  CoefficientTape tape{};

  /// After the new direction has been written to `other`.
  CONJURE_HD void searched(double new_pq) {
    if (steps_due == 2) steps_due = 0;
    if (!is_finite(new_pq)) return stop(Reason::diverged_nanorinf);
    alpha = rz / new_pq;
    if (!curvature.allows(alpha, beta, rz)) return stop(Reason::diverged_indefinite_mat);
    pq = new_pq;
    V* const before = p;
    p = other;
    other = before;
    other_step = step;
    step = alpha * x_scale;
    if (defers) ++steps_due;
  }

  /// From the sum for a norm of r. If that is the tested one, no z is found for an r that has passed.
  CONJURE_HD void subtracted(double sum) {
    is_tested = is_plain(norm_kind);
    if (is_tested) test_sum(sum);
  }

  /// From r·z, the sum for the norm, and the sum of r.
  CONJURE_HD void descended(const Sums<3>& totals) {
    if (!is_tested) test_sum(totals[1], totals[0]);
    turn(totals[0]);
    drift = totals[2] * per_row;
    backward = !backward;
  }

  /// Takes the next r·z, or the first.
  CONJURE_HD void turn(double next) {
    if (running && (next == 0 || (rz != 0 && (next < 0) != (rz < 0)))) stop(Reason::diverged_indefinite_pc);
    beta = rz != 0 ? next / rz : 0;
    if (rz != 0) tape.note(alpha, beta);
    rz = next;
  }
};

/// p = z + β p, and the two steps of x when they are due.
template <class T, class V = T>
struct CgDirection {
  static constexpr int sums = 0;
  struct Loaded {
    V z, p;
    T x;
    V other;
  };

  const V* z;
  const V* p = nullptr;
  V* other = nullptr;
  T* x = nullptr;
  bool due = false;
  V beta = 0;
  double x_step = 0;
  double x_other_step = 0;
  bool backward = false;

  CONJURE_HD bool begin(const CgState<T, V>& s) {
    p = in_main_memory(s.pq == 0 ? z : s.p);  // β = 0 times an unset p could be NaN
    other = in_main_memory(s.other);
    x = in_main_memory(s.x);
    due = s.steps_due == 2;
    beta = static_cast<V>(s.beta);
    x_step = s.step;
    x_other_step = s.other_step;
    backward = s.backward;
    return s.running;
  }

  CONJURE_HD Loaded read(Index i) const { return {z[i], p[i], due ? x[i] : 0, due ? other[i] : 0}; }

  CONJURE_HD Sums<0> write(Index i, Loaded loaded) const {
    if (due) x[i] = static_cast<T>(loaded.x + (x_other_step * loaded.other + x_step * loaded.p));
    other[i] = loaded.z + beta * loaded.p;
    return {};
  }
};

/// The direction, q = A p and p·q in one pass, with the new p as an expression. q is stored unless it is
/// null.
template <class T, class V = T>
struct CgSearch : CgDirection<T, V> {
  static constexpr int sums = 1;
  static constexpr bool fails_on_inf = true;
  static constexpr bool input_is_expression = true;
  V* q;
  T q_scale = 1;

  static constexpr Index handover_bytes = sizeof(V);
  CONJURE_HD void hand_over_in(void* memory, Index first) { q = static_cast<V*>(memory) - first; }

  CONJURE_HD bool begin(const CgState<T, V>& s) {
    q_scale = static_cast<T>(s.q_scale);
    return CgDirection<T, V>::begin(s);
  }

  CONJURE_HD void prefetch(Index i) const {
    prefetch_line(this->z + i);
    prefetch_line(this->p + i);
    if (!this->due) return;
    prefetch_line(this->x + i);
    prefetch_line(this->other + i);
  }

  CONJURE_HD T input(Index j) const { return this->z[j] + this->beta * this->p[j]; }

  CONJURE_HD Sums<1> write(Index i, typename CgDirection<T, V>::Loaded loaded, T qi) const {
    CgDirection<T, V>::write(i, loaded);
    if constexpr (!std::same_as<T, V>) qi *= q_scale;
    if (q != nullptr) q[i] = static_cast<V>(qi);
    return term(static_cast<double>(loaded.z + this->beta * loaded.p) * qi);
  }

  CONJURE_HD static void step(CgState<T, V>& s, const Sums<1>& totals) {
    s.searched(totals[0]);
    s.backward = !s.backward;
  }
};

/// p·q for a direction that is stored already: with q = A p over a matrix, or from a stored q over elements.
template <class T, class V = T>
struct CgCurvature {
  static constexpr int sums = 1;
  static constexpr bool fails_on_inf = true;
  V* q;
  const V* p = nullptr;
  T q_scale = 1;
  bool backward = false;

  CONJURE_HD bool begin(const CgState<T, V>& s) {
    p = s.other;
    q_scale = static_cast<T>(s.q_scale);
    backward = !s.backward;
    return s.running;
  }

  CONJURE_HD T input(Index j) const { return load_constant(p + j); }
  CONJURE_HD V read(Index i) const { return load_constant(p + i); }
  CONJURE_HD Sums<1> write(Index i, V pi) const { return term(static_cast<double>(pi) * q[i]); }

  CONJURE_HD Sums<1> write(Index i, V pi, T qi) const {
    if constexpr (!std::same_as<T, V>) qi *= q_scale;
    q[i] = static_cast<V>(qi);
    return term(static_cast<double>(pi) * qi);
  }

  CONJURE_HD static void step(CgState<T, V>& s, const Sums<1>& totals) { s.searched(totals[0]); }
};

/// The scalars and sums of the second half of an iteration.
template <class T, class V = T>
struct CgResidualPhase {
  static constexpr int sums = 3;
  V alpha = 0;
  V drift = 0;
  double norm_scale = 0;
  bool norm_of_z = false;
  bool one_norm = false;
  bool backward = false;
  const V* p = nullptr;

  CONJURE_HD bool begin(const CgState<T, V>& s) {
    alpha = static_cast<V>(s.alpha);
    drift = static_cast<V>(s.drift);
    norm_scale = s.norm_scale;
    norm_of_z = s.norm_kind == Norm::preconditioned;
    one_norm = s.norm_kind == Norm::one;
    backward = s.backward;
    p = in_main_memory(s.p);
    return s.running;
  }

  CONJURE_HD Sums<3> terms(double r, double z) const {
    return {{r * z, term_of_norm(norm_scale * (norm_of_z ? z : r), one_norm), r}};
  }

  CONJURE_HD static void step(CgState<T, V>& s, const Sums<3>& totals) { s.descended(totals); }
};

/// z -= α q / d and its sums. Over a matrix, q = A p is computed again; over elements, it is read.
template <class T, bool Recompute>
struct CgDescend : CgResidualPhase<T> {
  static constexpr bool fails_on_inf = true;
  struct Loaded {
    T z, d, q;
  };

  T* z;
  const T* q;
  Pointwise<T> diagonal;

  CONJURE_HD void hand_over_in(const void* memory, Index first) { q = static_cast<const T*>(memory) - first; }
  CONJURE_HD T input(Index j) const { return this->p[j]; }

  CONJURE_HD void prefetch(Index i) const {
    prefetch_line(z + i);
    prefetch_line(this->p + i);
  }

  CONJURE_HD Loaded read(Index i) const { return {z[i], diagonal(i), Recompute ? 0 : q[i]}; }
  CONJURE_HD Sums<3> write(Index i, Loaded loaded) const { return write(i, loaded, loaded.q); }

  CONJURE_HD Sums<3> write(Index i, Loaded loaded, T qi) const {
    const T zi = loaded.z - (this->alpha * qi + this->drift) * diagonal.inverse_of(loaded.d);
    z[i] = zi;
    return this->terms(static_cast<double>(loaded.d) * zi, zi);
  }
};

/// r -= α q, ahead of a preconditioner that cannot be fused.
template <class T, class V = T>
struct CgSubtract : CgResidualPhase<T, V> {
  static constexpr int sums = 0;
  V* r;
  const V* q;

  CONJURE_HD Pair<V> read(Index i) const { return {r[i], q[i]}; }
  CONJURE_HD V subtracted(Pair<V> loaded) const {
    return loaded.first - (this->alpha * loaded.second + this->drift);
  }

  CONJURE_HD Sums<0> write(Index i, Pair<V> loaded) const {
    r[i] = subtracted(loaded);
    return {};
  }
};

/// The same with the stopping test.
template <class T>
struct CgSubtractAndTest : CgSubtract<T> {
  static constexpr int sums = 1;

  CONJURE_HD Sums<1> write(Index i, Pair<T> loaded) const {
    const T next = this->subtracted(loaded);
    this->r[i] = next;
    return term(term_of_norm(this->norm_scale * next, this->one_norm));
  }

  CONJURE_HD static void step(CgState<T>& s, const Sums<1>& totals) { s.subtracted(totals[0]); }
};

/// The sums, after such a preconditioner.
template <class T>
struct CgMeasure : CgResidualPhase<T> {
  const T* r;
  const T* z;

  CONJURE_HD Pair<T> read(Index i) const { return {r[i], z[i]}; }
  CONJURE_HD Sums<3> write(Index /*i*/, Pair<T> loaded) const {
    return this->terms(loaded.first, loaded.second);
  }
};

/// The steps of x that are still due when the iterations end.
template <class T, class V = T>
struct CgLastSteps {
  static constexpr int sums = 0;
  CgState<T, V> s;

  CONJURE_HD double read(Index i) const {
    return s.x[i] + ((s.steps_due == 2 ? s.other_step * s.other[i] : 0) + s.step * s.p[i]);
  }

  CONJURE_HD Sums<0> write(Index i, double xi) const {
    s.x[i] = static_cast<T>(xi);
    return {};
  }
};

}  // namespace conjure::detail
