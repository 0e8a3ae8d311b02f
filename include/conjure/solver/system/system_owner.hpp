// The owner of a matrix, its preconditioner and its null spaces, and the one place that decides whether they
// are current. Methods and LOBPCG borrow its `System`, and plan again when its revision has changed.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "conjure/matrix/operators/any_matrix.hpp"
#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

/// The `set_` calls only take note. The `update_` calls do the work, are collective, and throw on all ranks
/// or none; after a failure, the next one tries again.
template <class T, class Space>
class SystemOwner : Immovable {
 public:
  using Matrix = AnyMatrix<T, Space>;
  using Vectors = std::vector<Buffer<T>>;
  /// Builds a preconditioner from a matrix and its near-null vectors.
  using Recipe = std::function<AnyPreconditioner<T>(const Matrix&, const Vectors&)>;

  explicit SystemOwner(Recipe recipe) : recipe_(std::move(recipe)) {}

  SystemOwner(const AnyOperator<T, Space>& a, const AnyPreconditioner<T>& m) : given_(m) {
    a.check_square();
    set_matrix(Matrix(a));
  }

  /// It makes a new `System`, so nothing may still borrow the old one. It drops the preconditioning matrix.
  CONJURE_COLD void set_matrix(const Matrix& a) {
    system_.emplace(a).relax = a.stored_relaxation();
    a_ = {a, ++matrices_};
    p_.reset();
    has_preconditioner_ = has_null_space_ = false;
    if (!followed_) followed_ = a_->stamp();
  }

  /// The preconditioner is built from this one, and follows it, in place of A.
  void set_preconditioning_matrix(const Matrix& p) {
    p_ = {p, ++matrices_};
    drop_preconditioner();
  }

  /// In place of the recipe's, for this matrix and later ones, like the next two.
  void set_preconditioner(const AnyPreconditioner<T>& m) {
    given_ = m;
    drop_preconditioner();
  }

  void set_near_null_space(Vectors vectors) {
    near_null_ = std::move(vectors);
    drop_preconditioner();
  }

  void set_null_space(bool constant, Vectors vectors) {
    constant_ = constant;
    null_vectors_ = std::move(vectors);
    has_null_space_ = false;
  }

  /// The recipe would now give another.
  void drop_preconditioner() {
    has_preconditioner_ = false;
    if (system_) system_->preconditioner = {};
  }

  /// The caller's code has changed in a way that the library cannot see.
  void set_changed() {
    changed_ = true;
    ++changes_;
    checked_.reset();
  }

  bool has_matrix() const { return a_.has_value(); }
  const Matrix& matrix() const { return a_->matrix; }
  const Matrix* preconditioning_matrix() const { return p_ ? &p_->matrix : nullptr; }
  /// Of the preconditioner.
  const Matrix& source_matrix() const { return source().matrix; }
  bool has_callers_preconditioner() const { return given_.has_value(); }
  const Vectors& near_null_space() const { return near_null_; }
  const Vectors& null_vectors() const { return null_vectors_; }
  bool has_constant_null_space() const { return constant_; }
  bool has_preconditioner() const { return has_preconditioner_; }
  const System<T, Space>& system() const { return *system_; }

  /// Collective, since a preconditioner may have been built from a matrix of one rank's own.
  bool is_current() const {
    return !system_->team.comm.any(!has_preconditioner_ || is_behind(system_->preconditioner) ||
                                   !has_null_space_ || checked_ != a_->stamp());
  }

  /// Changes, on all ranks alike, whenever an array of the system may have moved. A recorded graph keeps the
  /// pointers that it saw.
  Index revision() const { return revision_; }

  /// Differs once A or the preconditioning matrix is another, or has other values.
  std::array<Index, 4> values() const {
    return {matrices_, changes_, matrix().version(), source_matrix().version()};
  }

  /// During the work, whatever has borrowed the system sees another on the same ranks. If that throws, the
  /// revision changes.
  CONJURE_COLD void stand_in(System<T, Space> other, const std::function<void()>& work) {
    std::swap(*system_, other);
    try {
      work();
    } catch (...) {
      *system_ = std::move(other);
      ++revision_;
      throw;
    }
    *system_ = std::move(other);
  }

  CONJURE_COLD void update_preconditioner();
  /// Checks the null space against the matrix, with three vectors of its own unless some are lent.
  CONJURE_COLD void update_null_space(const std::optional<Workspace<T>>& lent);
  /// Checks this one now, and keeps the old one if it is refused. It holds only for the present matrix.
  CONJURE_COLD void replace_null_space(const NullSpace<T>& null_space,
                                       const std::optional<Workspace<T>>& lent);

 private:
  /// Which matrix, with which values.
  using Stamp = std::pair<Index, Index>;

  struct Numbered {
    Matrix matrix;
    Index number;

    Stamp stamp() const { return {number, matrix.version()}; }
  };

  const Numbered& source() const { return p_ ? *p_ : *a_; }

  /// One that cannot tell is taken to come from the preconditioning matrix, or else from A.
  bool is_behind(const AnyPreconditioner<T>& m) const {
    return changed_ || m.is_behind().value_or(followed_ != source().stamp());
  }

  CONJURE_COLD bool check(const Projector<T>& null_space, const std::optional<Workspace<T>>& lent) const;

  Recipe recipe_;
  std::optional<AnyPreconditioner<T>> given_;
  Vectors near_null_;
  bool constant_ = false;
  Vectors null_vectors_;

  std::optional<Numbered> a_;
  std::optional<Numbered> p_;
  Index matrices_ = 0;  // that it has had
  Index changes_ = 0;   // of the caller's code
  std::optional<System<T, Space>> system_;
  Index revision_ = 0;

  bool has_preconditioner_ = false;  // in the system, like the next
  bool has_null_space_ = false;
  bool changed_ = false;
  std::optional<Stamp> followed_;  // by the preconditioner
  std::optional<Stamp> checked_;   // against the null space
};

template <class T, class Space>
void SystemOwner<T, Space>::update_preconditioner() {
  const Team<Space>& team = system_->team;
  AnyPreconditioner<T>& m = system_->preconditioner;
  if (!has_preconditioner_ && given_) m = *given_;
  const bool builds = !has_preconditioner_ && !given_;
  const bool updates = !builds && is_behind(m);
  const BookedAs booked(team.space.ledger(), Purpose::preconditioner);
  const Timed timed(!has_preconditioner_ || updates ? &team.space.ledger() : nullptr, {"PCSetUp"});
  ++revision_;
  system_->refreshed = system_->refreshed || updates;
  changed_ = changed_ || updates;  // until it has succeeded
  team.comm.agree([&] {
    system_->fixed = fixed_rows_of(a_->matrix);
    if (builds) m = recipe_(source().matrix, near_null_);
    if (const Index rows = m.rows().value_or(team.rows); rows != team.rows)
      fail("the preconditioner has ", rows, " rows, but the matrix has ", team.rows);
    if (updates) m.update();
  });
  has_preconditioner_ = true;
  changed_ = false;
  followed_ = source().stamp();
}

template <class T, class Space>
void SystemOwner<T, Space>::update_null_space(const std::optional<Workspace<T>>& lent) {
  if (!has_null_space_)
    return replace_null_space({constant_, {null_vectors_.begin(), null_vectors_.end()}}, lent);
  if (checked_ == a_->stamp()) return;
  system_->transpose_shares_null_space = check(system_->null_space, lent);
  checked_ = a_->stamp();
}

template <class T, class Space>
void SystemOwner<T, Space>::replace_null_space(const NullSpace<T>& null_space,
                                               const std::optional<Workspace<T>>& lent) {
  Projector<T> projector;
  terms_of(null_space).check(system_->team.comm);
  system_->team.comm.agree([&] { projector = Projector<T>(system_->team, null_space); });
  system_->transpose_shares_null_space = check(projector, lent);
  system_->null_space = std::move(projector);
  ++revision_;
  has_null_space_ = true;
  checked_ = a_->stamp();
}

template <class T, class Space>
bool SystemOwner<T, Space>::check(const Projector<T>& null_space,
                                  const std::optional<Workspace<T>>& lent) const {
  if (null_space.empty()) return true;
  const Team<Space>& team = system_->team;
  Buffer<T> room;
  team.comm.agree([&] { room = {team.space, lent ? 0 : 3 * team.rows}; });
  return system_->check_null_space(null_space, lent.value_or(Workspace<T>::in(room)));
}

}  // namespace conjure::detail
