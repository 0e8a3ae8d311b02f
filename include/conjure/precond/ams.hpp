// The auxiliary-space preconditioner of Hiptmair and Xu, for curl-curl equations in edge elements of the
// lowest order. A smoother is followed by multigrid on the gradients of nodal functions and on the nodal
// vector fields along each axis, and by the same in reverse, so that it is symmetric.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "conjure/precond/amg.hpp"
#include "conjure/precond/chebyshev.hpp"

namespace conjure::detail {

struct SignOfEnd {
  CONJURE_HD int operator()(Index k) const { return k % 2 == 0 ? -1 : 1; }
};

/// Where there is no conductivity, the matrix sends a gradient to zero.
template <class T>
struct IsBeyondRounding {
  static constexpr T rounding = 64 * std::numeric_limits<T>::epsilon();
  const T* sum;
  const T* of_diagonal_terms;
  CONJURE_HD bool operator()(Index i) const {
    return magnitude(sum[i]) > rounding * magnitude(of_diagonal_terms[i]);
  }
};

template <class T, class Space>
class AmsModel final : public Composed<T, Space> {
  using Composed<T, Space>::input, Composed<T, Space>::matrix, Composed<T, Space>::team;
  using Spread = SpreadMatrix<T, Space>;

 public:
  CONJURE_COLD AmsModel(const AnyMatrix<T, Space>& a, const PreconditionerInput<T, Space>& given,
                        const AmgRow::Settings& nodal)
      : Composed<T, Space>(a, given),
        settings_(nodal),
        relax_(a.relaxation()),
        vectors_(filled<T>(team().space, 2 * team().rows, 0)) {
    if (!given.structure.edges)
      fail(
          "ams needs the discrete gradient and the vertices' coordinates: give -gradient and -coordinates, "
          "or call set_gradient");
    const Edges<T>& edges = *given.structure.edges;
    check_one_for_each_row("the gradient's edges", std::ssize(edges.ends) / 2, team().rows);
    const Spread gradient = gradient_of(edges);
    spaces_.push_back({gradient, this->add_inner()});
    const auto tangents = copy_of(team().space, edges.tangents);
    for (Index axis = 0; axis < edges.dimension; ++axis) {
      const auto places = tabulate<Index>(team().space, team().rows, Stepped{{}, edges.dimension, -axis});
      const Buffer<T> along = picked<T>(team().space, tangents.data(), places);
      spaces_.push_back({gradient.scaled(T{0.5}, along.data(), true), this->add_inner()});
    }
  }

  const char* name() const override { return "ams"; }

 private:
  static constexpr int smoother_degree = 3;

  struct NodalSpace {
    Spread basis;  // a column for each vertex
    Inner<T, Space>& inner;
    Spread transposed = basis.transposed();
    Relaxer<T> up{};  // of those that the matrix does not send to zero, like the rest
    Relaxer<T> down{};
    Buffer<T> r{};
    Buffer<T> z{};
  };

  /// The ranks share the vertices evenly.
  CONJURE_COLD Spread gradient_of(const Edges<T>& edges) const {
    const Space& space = team().space;
    const auto ends = copy_of(space, edges.ends);
    const Index vertices =
        1 - team().comm.least(least(space, ends.size(), 1, Negated<ValueAt<Index>>{{ends.data()}}));
    return Spread::padded(team(), team_with(team(), even_share(team().comm, vertices).count), 2, ends,
                          tabulate<T>(space, ends.size(), SignOfEnd{}));
  }

  CONJURE_COLD void compose() override {
    const Spread a(matrix());
    const Buffer<T> diagonal = a.diagonal();
    smoother_.borrow(matrix());
    smoother_.set_up([&] { return make_chebyshev(matrix(), smoother_degree); });
    for (NodalSpace& space : spaces_) project(space, a, diagonal);
  }

  CONJURE_COLD void project(NodalSpace& nodal, const Spread& a, const Buffer<T>& diagonal) {
    const Space& space = team().space;
    const Spread& down = nodal.transposed;
    const Spread galerkin = down.times(a.times(nodal.basis));
    const Buffer<T> sums = galerkin.diagonal();
    const Buffer<T> terms = down.diagonal_of_product(nodal.basis.scaled(1, diagonal.data()));
    const Selection<Space> used(
        down.team(), select<Local>(space, sums.size(), IsBeyondRounding<T>{sums.data(), terms.data()}));
    if (used.team.global_rows == 0) return nodal.inner.clear();
    nodal.up = nodal.basis.block(nullptr, &used).relaxer();
    nodal.down = down.block(&used, nullptr).relaxer();
    nodal.r = filled<T>(space, used.team.rows, 0);
    nodal.z = filled<T>(space, used.team.rows, 0);
    nodal.inner.set_matrix(galerkin.block(&used, &used), input().store);
    nodal.inner.set_up([&] { return AmgRow::make(settings_, nodal.inner.input(input())); });
  }

  CONJURE_COLD void transpose_parts() override {
    relax_transposed_ =
        is_nearly_symmetric(matrix()) ? relax_ : Spread(matrix()).transposed().relaxer().relax;
  }

  void run(const T* r, T* z, Gate gate, bool transposed) const override {
    const Relaxation<T>& relax = transposed ? relax_transposed_ : relax_;
    T* const rest = vectors_.data();
    T* const step = rest + team().rows;
    smoother_.apply(r, z, gate, transposed);
    const Index last = std::ssize(spaces_) - 1;
    for (Index k = 0; k <= 2 * last; ++k) {
      const NodalSpace& nodal = spaces_[static_cast<std::size_t>(lesser(k, 2 * last - k))];
      if (!nodal.inner) continue;
      relax({z, rest, gate, r});
      nodal.down.relax({rest, nodal.r.data(), gate});
      nodal.inner.apply(nodal.r.data(), nodal.z.data(), gate, transposed);
      nodal.up.relax({nodal.z.data(), z, gate, nullptr, -1, nullptr, 0, 1});
    }
    relax({z, rest, gate, r});
    smoother_.apply(rest, step, gate, transposed);
    team().run(Relax<T>{step, z, gate, step, 1, nullptr, 0, 1});
  }

  CONJURE_COLD std::string describe() const override {
    constexpr const char* roles[] = {"the gradients", "the fields along x", "along y", "along z"};
    std::string all = text("ams, on ", spaces_.front().basis.column_team().global_rows, " vertices",
                           smoother_.lines("the edges"));
    for (Index k = 0; const NodalSpace& nodal : spaces_) all += nodal.inner.lines(roles[k++]);
    return all;
  }

  AmgRow::Settings settings_;
  Relaxation<T> relax_;
  Relaxation<T> relax_transposed_;
  Buffer<T> vectors_;
  Inner<T, Space>& smoother_ = this->add_inner();
  std::vector<NodalSpace> spaces_;
};

template <class T, class Space>
BuiltInPointer<T, Space> make_ams(const PreconditionerInput<T, Space>& input, const AmgRow::Settings& nodal) {
  return build_preconditioner<AmsModel<T, Space>>(input.matrix, input, nodal);
}

struct AmsRow {
  static constexpr PreconditionerKind kind{
      .name = "ams",
      .help = "for curl-curl equations, from the gradient and the coordinates",
      .reads = Reads::entries,
      .needs_room = true,
      .rounds = true,
      .needs_fields = true};

  /// Of multigrid on the vertices.
  struct Settings : AmgRow::Settings {
    Settings() {
      transfers = AmgTransfers::symmetric;  // whatever cancellation has left of the symmetry
    }
  };

  static void bind(FlagBinder& flags, Settings& settings) {
    flags.with_prefix("ams_", [&] { bind_amg_flags(flags, settings); });
  }

  static auto make(const Settings& settings, const auto& input) { return make_ams(input, settings); }
};

}  // namespace conjure::detail
