// A saddle point [F G; B C], preconditioned by the upper triangle [F G; 0 S] with its Schur complement S. A
// method that needs symmetry gets diag(F, -S), which is definite.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "conjure/precond/composed/constraints.hpp"
#include "conjure/precond/composed/schur.hpp"
#include "conjure/solver/null_space.hpp"

namespace conjure::detail {

template <class T, class Space>
using MakeFirst = std::function<AnyPreconditioner<T>(const PreconditionerInput<T, Space>&, bool convects)>;

template <class T, class Space>
class FieldSplitModel final : public Composed<T, Space> {
  using Composed<T, Space>::input, Composed<T, Space>::matrix, Composed<T, Space>::team;
  using Make = MakeFirst<T, Space>;

 public:
  CONJURE_COLD FieldSplitModel(const AnyMatrix<T, Space>& a, const PreconditionerInput<T, Space>& given,
                               SchurKind kind, const Make& make_first)
      : Composed<T, Space>(a, given), kind_(kind), make_first_(make_first), split_(a, given.structure) {
    if (primal().team.global_rows == 0 || constraints().team.global_rows == 0)
      fail("fieldsplit needs two fields, and ", split_.found_by,
           " show one: is the matrix a saddle point? Its fields can also be named");
    r_ = filled<T>(team().space, team().rows, 0);
    z_ = filled<T>(team().space, team().rows, 0);
  }

  const char* name() const override { return "fieldsplit"; }

 private:
  const Selection<Space>& primal() const { return split_.primal; }
  const Selection<Space>& constraints() const { return split_.constraints; }
  bool is_triangular() const { return !input().method.needs_symmetry; }

  CONJURE_COLD SaddleBlocks<T, Space> blocks() const {
    const SpreadMatrix<T, Space> a(matrix());
    return {a.block(&primal(), &primal()), a.block(&primal(), &constraints()),
            a.block(&constraints(), &primal()), a.block(&constraints(), &constraints())};
  }

  CONJURE_COLD void compose() override {
    const SaddleBlocks<T, Space> a = blocks();
    const SchurKind kind =
        kind_ == SchurKind::automatic && a.has_sparse_constraints() ? SchurKind::augmented : kind_;
    first_.set_matrix(kind == SchurKind::augmented ? a.augmented() : a.f, input().store);
    const bool symmetric = is_nearly_symmetric(first_.matrix(), 1e-4);
    const std::shared_ptr<const RowSample> sample = first_.matrix().entries()->sample();
    schur_.update(SchurPlan::of(kind, inertia_of(*sample, team().comm), !symmetric), a, input());
    gradient_ = {a.g.relaxer()};
    if (std::exchange(symmetric_, symmetric) != symmetric) first_.drop_preconditioner();
    first_.set_up([&] {
      PreconditionerInput<T, Space> own = first_.input(input());
      // Under convection the components hardly depend on each other, and whole nodes coarsen worse.
      if (!symmetric) return make_first_(own, true);
      const std::vector<Buffer<T>> modes = picked_vectors(primal(), input().near_null_space, team().rows);
      own.near_null_space = {modes.begin(), modes.end()};
      own.structure.nodes = primal_nodes();
      own.block_size = sample->unknowns_of_node(symmetric, team().comm);
      return make_first_(own, false);
    });
    level_ = is_triangular() && has_free_level() ? Projector<T>(constraints().team, NullSpace<T>{true})
                                                 : Projector<T>();
  }

  CONJURE_COLD std::shared_ptr<const Nodes> primal_nodes() const {
    const std::shared_ptr<const Nodes>& all = input().structure.nodes;
    if (!all) return nullptr;
    Nodes nodes{all->dimension};
    for (const Local row : fetch(team().space, primal().rows.data(), primal().team.rows))
      nodes.places.push_back(all->places[row]);
    return std::make_shared<const Nodes>(std::move(nodes));
  }

  /// Whether the matrix sends a constant pressure to zero, as in an enclosed flow.
  CONJURE_COLD bool has_free_level() const {
    const auto v = filled<T>(team().space, team().rows, 0);
    set_rows(team().space, constraints().rows, v.data(), T{1});
    team().comm.agree([] {});
    const auto size_of_product = [&] {
      matrix().apply(v.data(), z_.data());
      return norm(team(), z_.data());
    };
    const double of_constant = size_of_product();
    team().space.for_each(team().rows, FlipSigns<T>{v.data(), v.data(), team().first_row});
    return of_constant <= 100 * std::numeric_limits<T>::epsilon() * size_of_product();
  }

  CONJURE_COLD void transpose_parts() override {
    gradient_.transpose();
    schur_.transpose();
  }

  void run(const T* r, T* z, Gate gate, bool transposed) const override {
    T* const r_u = r_.data();
    T* const z_u = z_.data();
    T* const r_p = r_u + primal().team.rows;
    T* const z_p = z_u + primal().team.rows;
    primal().pick(r, r_u, gate);
    constraints().pick(r, r_p, gate);
    // The augmented system's right-hand side has G W r_p more, which is the same again.
    const T times = schur_.kind() == SchurKind::augmented ? 2 : 1;
    if (transposed) {
      first_.apply(r_u, z_u, gate, true);
      if (is_triangular()) gradient_.backward.relax({z_u, r_p, gate, nullptr, times, nullptr, 0, 1});
      level_.remove(constraints().team, r_p);
      schur_.apply(constraints().team, r_p, z_p, gate, true);
    } else {
      schur_.apply(constraints().team, r_p, z_p, gate, false);
      level_.remove(constraints().team, z_p);
      if (is_triangular()) gradient_.forward.relax({z_p, r_u, gate, nullptr, times, nullptr, 0, 1});
      first_.apply(r_u, z_u, gate, false);
    }
    primal().put(z_u, z, gate);
    constraints().put(z_p, z, gate, is_triangular() ? T{1} : T{-1});
  }

  CONJURE_COLD std::string describe() const override {
    return text(
        "fieldsplit, ", is_triangular() ? "upper triangular" : "block diagonal", ", of ",
        primal().team.global_rows, " unknowns and ", constraints().team.global_rows, " constraints, by ",
        split_.found_by,
        level_.empty() ? "" : "\n    a constant is free in the constraints, so their mean stays as it is",
        first_.lines("the first block"), schur_.lines());
  }

  SchurKind kind_;
  Make make_first_;
  FieldSplit<T, Space> split_;
  Inner<T, Space>& first_ = this->add_inner();
  SchurInverse<T, Space> schur_{this->add_inner(), this->add_inner()};
  TwoWayRelaxer<T> gradient_;
  Projector<T> level_;
  bool symmetric_ = true;  // the first block
  Buffer<T> r_;            // of both fields, one after the other, like the next
  Buffer<T> z_;
};

template <class T, class Space>
BuiltInPointer<T, Space> make_fieldsplit(const PreconditionerInput<T, Space>& input, SchurKind kind,
                                         const MakeFirst<T, Space>& make_first) {
  return build_preconditioner<FieldSplitModel<T, Space>>(input.matrix, input, kind, make_first);
}

struct FieldSplitRow {
  static constexpr PreconditionerKind kind{
      .name = "fieldsplit",
      .help = "for saddle points, like Stokes, Navier-Stokes and Darcy flow",
      .reads = Reads::entries,
      .takes_near_null_space = true,
      .needs_room = true,
      .rounds = true,
      .is_one_sided = true,
      .finds_nodes = true,
      .needs_fields = true};

  struct Settings {
    SchurKind schur = SchurKind::automatic;
    PreconditionerChoice first;
  };

  static void bind(FlagBinder& flags, auto& settings) {  // NOLINT(misc-no-recursion)
    flags.choice("-pc_fieldsplit_schur_precondition", settings.schur,
                 {{"auto", SchurKind::automatic},
                  {"a11", SchurKind::given},
                  {"diagonal", SchurKind::diagonal},
                  {"selfp", SchurKind::product},
                  {"lsc", SchurKind::commutator},
                  {"augmented", SchurKind::augmented}},
                 "stands in for the Schur complement");
    flags.with_prefix("fieldsplit_0_", [&] { settings.first.bind(flags, AmgRow::kind.name); });
  }

  template <class T, class Space>
  static BuiltInPointer<T, Space> make(const std::same_as<Settings> auto& settings,
                                       const PreconditionerInput<T, Space>& input) {
    const auto make_first = [given = settings.first](const auto& own, bool convects) {
      auto first = given;
      if (first.kind.name == nullptr) first.choose(AmgRow::kind.name);
      // An iteration then has two more cycles for the commutator, which a stronger smoother saves.
      std::optional<Index>& degree = first.template settings<AmgRow::Settings>().smoother_degree;
      if (convects && !degree) degree = 3;
      return first.make(own);
    };
    return make_fieldsplit<T, Space>(input, settings.schur, make_first);
  }
};

}  // namespace conjure::detail
