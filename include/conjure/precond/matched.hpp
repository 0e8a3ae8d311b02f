// Another preconditioner, for the matrix with large entries moved onto its diagonal and scaled to about 1.
#pragma once

#include <functional>
#include <string>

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
                first_.is_here() ? ", and then " + inner_.description() : "");
  }

  void solve(const T* r, T* z, Gate gate) const override {
    first_.in_space(r, z, gate, [this](const T* whole_r, T* whole_z) {
      const Space& space = this->team().space;
      const Index rows = first_.rows();
      T* const in = vectors_.data();
      T* const out = in + rows;
      run_plain(space, Elements{rows},
                Tabulate<ScaledPick<T>, T>{{whole_r, row_scale_.data(), row_at_.data()}, in});
      inner_.apply(space, in, out, rows);
      run_plain(space, Elements{rows},
                Tabulate<ScaledPick<T>, T>{{out, column_scale_.data(), nullptr}, whole_z});
    });
  }

 private:
  CONJURE_COLD void build() override {
    inner_ = {};
    const HostCsr a = first_.matrix(this->matrix());
    first_.run([&] {
      const Space& space = this->team().space;
      const Timed timed(space, {"MatMatch"});
      const Matching matching = match_rows(a, this->team().callers_rows);
      HostArray<Local> in_place(a.rows(), 0);
      std::iota(in_place.begin(), in_place.end(), 0);
      HostVector moved_scale(a.rows(), 0);
      for (const Local j : in_place) moved_scale[j] = matching.row_scale[matching.row_at[j]];
      row_at_ = copy_of<Local>(space, matching.row_at);
      row_scale_ = copy_of<double>(space, moved_scale);
      column_scale_ = copy_of<double>(space, matching.column_scale);
      vectors_ = filled<T>(space, 2 * Index{a.rows()}, 0);
      inner_ = make_inner_(stored(rearranged(a, matching, in_place)));
    });
  }

  CONJURE_COLD AnyMatrix<T, Space> stored(const HostCsr& a) const {
    const HostArray<T> values(a.value);
    return store_(MatrixInput<T>::of(CsrArrays<T>{a.rows(), a.rows(), a.start, a.column, values})).matrix;
  }

  StoreMatrix<T, Space> store_;
  MakeInner<T, Space> make_inner_;
  FirstRank<T, Space> first_;
  AnyPreconditioner<T> inner_;
  Buffer<Local> row_at_;
  Buffer<double> row_scale_;  // of the rows in their new places
  Buffer<double> column_scale_;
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
