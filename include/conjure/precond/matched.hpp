// Another preconditioner, for the matrix with large entries moved onto its diagonal and scaled to about 1.
#pragma once

#include <functional>
#include <string>

#include "conjure/matrix/distributed/selection.hpp"
#include "conjure/precond/direct.hpp"

namespace conjure::detail {

/// scale[k] v[at[k]], where null stands for k itself.
template <class T>
struct ScaledPick {
  const T* v;
  const double* scale;
  const Local* at;

  CONJURE_HD double operator()(Index k) const { return scale[k] * v[at != nullptr ? at[k] : k]; }
};

template <class T, class Space>
using MakeInner = std::function<AnyPreconditioner<T>(const AnyMatrix<T, Space>&)>;

/// Rows move anywhere, so the first solver rank has all of them.
template <class T, class Space>
class MatchedModel final : public BuiltIn<T, Space> {
 public:
  CONJURE_COLD MatchedModel(const AnyMatrix<T, Space>& a, const StoreMatrix<T, Space>& store,
                            const MakeInner<T, Space>& make_inner)
      : BuiltIn<T, Space>(a), store_(store), make_inner_(make_inner), first_(a.team()) {
    check_gathering("the matching", a, first_);
  }

  const char* name() const override { return "matched"; }

  CONJURE_COLD std::string describe() const override {
    return text("matched and scaled", this->team().comm.size() > 1 ? " on the first solver rank" : "",
                first_.is_here() ? ", and then " + forward_.inner.description() : "");
  }

  void solve(const T* r, T* z, Gate gate) const override { solve(forward_, r, z, gate); }
  void solve_transposed(const T* r, T* z, Gate gate) const override { solve(backward_, r, z, gate); }

 private:
  struct Move {
    Buffer<double> scale;
    Buffer<Local> at{};
  };

  struct Way {
    Move enter{};
    AnyPreconditioner<T> inner{};
    Move leave{};
  };

  void solve(const Way& way, const T* r, T* z, Gate gate) const {
    first_.in_space(r, z, gate, [&](const T* whole_r, T* whole_z) {
      const Space& space = this->team().space;
      const Index rows = first_.rows();
      const auto move = [&](const Move& how, const T* from, T* to) {
        run_plain(space, Elements{rows},
                  Tabulate<ScaledPick<T>, T>{{from, how.scale.data(), how.at.data()}, to});
      };
      T* const in = vectors_.data();
      move(way.enter, whole_r, in);
      way.inner.apply(space, in, in + rows, rows);
      move(way.leave, in + rows, whole_z);
    });
  }

  CONJURE_COLD bool build_transpose() override {
    first_.run([&] {
      const Space& space = this->team().space;
      const Buffer<Local> place(space, first_.rows());
      space.for_each(place.size(), NumberSelected{forward_.enter.at.data(), place.data()});
      backward_ = {forward_.leave,
                   forward_.inner.transposed(),
                   {picked<double>(space, forward_.enter.scale.data(), place), place}};
    });
    return true;
  }

  CONJURE_COLD void build() override {
    forward_ = backward_ = {};
    const HostCsr a = first_.matrix(this->matrix());
    first_.run([&] {
      const Space& space = this->team().space;
      const Timed timed(space, {"MatMatch"});
      const Matching matching = match_rows(a, this->team().callers_rows);
      HostArray<Local> in_place(a.rows(), 0);
      std::iota(in_place.begin(), in_place.end(), 0);
      HostVector moved_scale(a.rows(), 0);
      for (const Local j : in_place) moved_scale[j] = matching.row_scale[matching.row_at[j]];
      vectors_ = filled<T>(space, 2 * Index{a.rows()}, 0);
      forward_ = {{copy_of<double>(space, moved_scale), copy_of<Local>(space, matching.row_at)},
                  make_inner_(stored(rearranged(a, matching, in_place))),
                  {copy_of<double>(space, matching.column_scale)}};
    });
  }

  CONJURE_COLD AnyMatrix<T, Space> stored(const HostCsr& a) const {
    const HostArray<T> values(a.value);
    return store_(MatrixInput<T>::of(CsrArrays<T>{a.rows(), a.rows(), a.start, a.column, values})).matrix;
  }

  StoreMatrix<T, Space> store_;
  MakeInner<T, Space> make_inner_;
  FirstRank<T, Space> first_;
  Way forward_;
  Way backward_;
  Buffer<T> vectors_;
};

template <class T, class Space>
BuiltInPointer<T, Space> make_matched(const AnyMatrix<T, Space>& a, const StoreMatrix<T, Space>& store,
                                      const MakeInner<T, Space>& make_inner) {
  return build_preconditioner<MatchedModel<T, Space>>(a, store, make_inner);
}

struct MatchedRow {
  static constexpr PreconditionerKind kind{
      "matched", "another, after large entries have moved onto the diagonal", Reads::entries};

  struct Settings {
    PreconditionerChoice inner;
  };

  static void bind(FlagBinder& flags, auto& settings) {  // NOLINT(misc-no-recursion)
    flags.with_prefix("matched_", [&] { settings.inner.bind(flags, "ilu"); });
  }

  template <class T, class Space>
  static BuiltInPointer<T, Space> make(const Settings& settings, const PreconditionerInput<T, Space>& input) {
    const StoreMatrix<T, Space> store = input.store_alone;
    return make_matched<T, Space>(
        input.matrix, store,
        [store, inner = settings.inner, singular = input.has_null_space](const AnyMatrix<T, Space>& a) {
          return inner.make(PreconditionerInput<T, Space>{
              .matrix = a, .has_null_space = singular, .store = store, .store_alone = store});
        });
  }
};

}  // namespace conjure::detail
