// What the choice of a solver, the method and the preconditioner all ask of a matrix. Each answer is found
// once for the same values. The calls are collective, inside `agree`.
#pragma once

#include <memory>
#include <optional>

#include "conjure/matrix/analysis/asymmetry.hpp"
#include "conjure/matrix/analysis/diagonal_survey.hpp"

namespace conjure::detail {

template <class T>
struct Analysis {
  Index version;
  std::optional<FixedRows<T>> fixed{};
  std::optional<DiagonalSurvey> diagonal{};
  std::optional<bool> symmetric{};
};

/// The caller's operator may change at any time, so nothing is kept of it.
template <class T, class Space, class Answer, class Find>
CONJURE_COLD Answer remembered(const AnyOperator<T, Space>& a, std::optional<Answer> Analysis<T>::* question,
                               const Find& find) {
  if (!a.own_kernels()) return find();
  std::shared_ptr<Analysis<T>>& known = a.analysis();
  if (!known || known->version != a.version())
    known = std::make_shared<Analysis<T>>(Analysis<T>{a.version()});
  std::optional<Answer>& answer = (*known).*question;
  if (a.team().comm.any(!answer)) answer = find();
  return *answer;
}

template <class T, class Space>
FixedRows<T> fixed_rows_of(const AnyOperator<T, Space>& a) {
  return remembered(a, &Analysis<T>::fixed, [&] { return FixedRows<T>(a); });
}

/// It may overwrite a vector that it is lent.
template <class T, class Space>
DiagonalSurvey diagonal_survey_of(const AnyOperator<T, Space>& a, T* lent = nullptr) {
  return remembered(a, &Analysis<T>::diagonal, [&] {
    const Buffer<T> room(a.team().space, lent != nullptr ? 0 : a.team().rows);
    return survey_diagonal(a, fixed_rows_of(a), lent != nullptr ? lent : room.data());
  });
}

/// Whether it is within `slight` of symmetric, or too near for CG to notice. One probe can be small by
/// chance, so a small one is repeated. Heavy rows would hide what the others do, so with those it is also
/// probed scaled.
template <class T, class Space>
CONJURE_COLD bool is_nearly_symmetric(const AnyOperator<T, Space>& a, double slight = 0) {
  if (a.cost().symmetric) return true;
  const auto probe = [&] {
    const Buffer<T> room(a.team().space, 3 * a.team().rows);
    a.team().comm.agree([] {});
    const FixedRows<T> fixed = fixed_rows_of(a);
    const auto work = Workspace<T>::in(room);
    const auto passes = [&](bool scaled) {
      for (std::uint64_t draw = 0; draw < 4; ++draw) {
        const double found = probe_asymmetry(a, fixed, work, draw, scaled);
        if (!(found > rounding_of_matrix<T>())) return true;
        if (found > greater(slight, 1e-6)) return false;
      }
      return true;
    };
    return passes(false) && (!a.own_kernels() || !diagonal_survey_of(a, work.r).is_uneven() || passes(true));
  };
  return slight > 0 ? probe() : remembered(a, &Analysis<T>::symmetric, probe);
}

}  // namespace conjure::detail
