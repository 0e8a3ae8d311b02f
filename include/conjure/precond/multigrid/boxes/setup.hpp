// The levels of boxes at the top of a hierarchy, for a matrix that is a stencil on a grid. They end in single
// cells, or hand their last stencil on as rows. All of it is collective, inside `agree`.
#pragma once

#include "conjure/precond/multigrid/boxes/embedding.hpp"
#include "conjure/precond/multigrid/boxes/level.hpp"
#include "conjure/precond/multigrid/boxes/survey.hpp"
#include "conjure/precond/multigrid/light_source.hpp"
#include "conjure/precond/multigrid/setup.hpp"

namespace conjure::detail {

struct SurplusOf {
  Stencil a;
  CONJURE_HD float operator()(Index i) const { return upper_of(a.z_and_surplus[i]); }
};

struct PartOfDiagonal {
  Stencil a;
  float part;
  CONJURE_HD float operator()(Index i) const {
    return part * magnitude(a.row(a.grid.cell(static_cast<int>(i))).diagonal());
  }
};

template <class T, class Space>
class BoxSetup {
  using Reading = StencilReading<T>;

 public:
  BoxSetup(const LightSource<T, Space>& source, const Recipe& recipe)
      : source_(source), recipe_(recipe), team_(source.matrix.team()) {}

  /// Empty if the matrix is no such stencil, or boxes do not suit it.
  CONJURE_COLD TopLevels<float, Space> build() {
    if (!read()) return {};
    for (;; ++facts_.depth) {
      facts_.cells = team_.comm.total(a_->grid.cells());
      facts_.border_share = a_->border ? team_.comm.largest(static_cast<double>(a_->border->cells()) /
                                                            static_cast<double>(a_->grid.cells()))
                                       : 0;
      Grid whole = a_->grid;
      for (int a = 0; a < axes; ++a) whole.side[a] -= whole.side[a] > 1 && last_width_[a] < 1 ? 1 : 0;
      survey_stencil(team_, {a_->view(), whole}, facts_);
      const policy::BoxPlan plan = policy::plan_boxes(recipe_.options, facts_);
      if (plan.ends == policy::BoxPlan::Ends::in_rows) {
        if (facts_.depth > 0) top_.rest = as_rows();
        break;
      }
      if (facts_.depth == 0 && !cell_of_row_.empty())
        add_level(team_.rows).transfer = std::make_unique<ToCells<Space>>(space(), cell_of_row_);
      embed(plan.line_axis);
      if (plan.ends == policy::BoxPlan::Ends::in_cells) {
        end_in_cells();
        break;
      }
      coarsen(plan);
    }
    return std::move(top_);
  }

 private:
  const Space& space() const { return team_.space; }

  /// Each costs a pass over the matrix.
  CONJURE_COLD std::vector<GridOfRows> guesses() const {
    const Entries<T>& entries = *source_.matrix.entries();
    const auto sample = [&](const std::vector<Local>& rows) { return entries.sample_of(rows); };
    if (const auto patchwork = PatchworkGuess::of(source_.matrix.model().shares, sample)) return {*patchwork};
    std::vector<GridOfRows> grids = guess_grids(*entries.sample(), team_.first_row);
    grids.resize(lesser<std::size_t>(grids.size(), 2));
    return grids;
  }

  /// False if no level of boxes can be made of it.
  CONJURE_COLD bool read() {
    const Entries<T>& entries = *source_.matrix.entries();
    const std::vector<GridOfRows> grids = guesses();
    if (team_.comm.any(grids.empty())) return false;
    const BorderRows<T> border = entries.border();
    const Buffer<float> fixed = source_.marks_of_fixed(border.plan);
    StencilSums<T> sums{};
    for (const GridOfRows& guess : grids) {
      a_.emplace(space(), guess.grid);
      const auto patches = copy_of(space(), guess.patches);
      cell_of_row_ = tabulate<Local>(space(), patches.empty() ? 0 : team_.rows,
                                     CellOfRow{guess.grid, patches.data(), patches.size()});
      if (guess.grid.cells() > team_.rows) space().fill_bytes(a_->words.data(), 0, a_->words.bytes());
      sums = entries.read_stencil(
          {a_->view(), cell_of_row_.data(), source_.scale, recipe_.entry_error, fixed.data()});
      if (sums[Reading::strays] == 0) break;
    }
    bool has_odd_period = false;
    for (int a = 0; a < axes; ++a) {
      facts_.periodic[a] = sums[Reading::seams + a] > 0;
      has_odd_period = has_odd_period || (facts_.periodic[a] && a_->grid.side[a] % 2 == 1);
    }
    facts_.ranks = team_.comm.size();
    if (has_odd_period && facts_.ranks > 1) sums.term[Reading::strays] += 1;
    team_.comm.sum(sums.term, Reading::seams);
    if (sums[Reading::strays] > 0 || (sums[Reading::positive] > 0) == (sums[Reading::negative] > 0))
      return false;
    const double misfit = sums[Reading::misfit] / (sums[Reading::positive] + sums[Reading::negative]);
    const double condition =
        sums[Reading::surplus] > 0 ? sums[Reading::diagonal] / sums[Reading::surplus] : 0;
    if (!policy::suits_light_levels(recipe_.options, misfit, condition)) return false;
    if (facts_.ranks > 1)
      a_->border = GridBorder<Space>::of(team_, border, fixed.data(), cell_of_row_.data(), source_.scale);
    return true;
  }

  Level<float, Space>& add_level(Index rows) {
    Team<Space> team = team_;
    team.rows = rows;
    const Index owned = top_.levels.empty() ? 0 : rows;
    Level<float, Space>& level = top_.levels.emplace_back(
        Level<float, Space>{team, filled<float>(space(), owned, 0), {space(), owned}});
    level.facts.rows = facts_.cells;
    level.facts.entries = facts_.cells * (1 + 2 * facts_.linked_axes());
    level.ranks = facts_.ranks;
    return level;
  }

  /// Only if the level needs that.
  CONJURE_COLD void embed(int line_axis) {
    Embedding way{a_->grid, a_->grid, line_axis};
    for (int a = 0; a < axes; ++a) way.to.side[a] += facts_.periodic[a] ? way.to.side[a] % 2 : 0;
    const bool moves_cells = line_axis > 0 || way.to.cells() > way.from.cells();
    const bool needs_own_b = a_->border && top_.levels.empty() && !source_.owns_vectors;
    if (!moves_cells && !needs_own_b) return;
    std::swap(way.to.side[0], way.to.side[line_axis]);
    std::swap(facts_.periodic[0], facts_.periodic[line_axis]);
    std::swap(last_width_[0], last_width_[line_axis]);
    small_.clear();
    add_level(way.from.cells()).transfer = std::make_unique<ToEmbedding<Space>>(space(), way);
    if (!moves_cells) return;
    const OwnedStencil<Space> moved(space(), way.to);
    run_plain(space(), AllCells{way.to}, EmbedStencil{{}, way, a_->view(), moved.view()});
    a_ = moved;
  }

  CONJURE_COLD void coarsen(const policy::BoxPlan& plan) {
    Grid grid = a_->grid;
    for (int a = 0; a < axes; ++a) {
      int& side = grid.side[a];
      if (plan.halves[a]) side = facts_.periodic[a] && side > 2 ? 2 * ((side + 3) / 4) : (side + 1) / 2;
      facts_.periodic[a] = facts_.periodic[a] && side > 1;
    }
    OwnedStencil<Space> boxes(space(), grid);
    const CoarsenStencil pass{{}, a_->view(), boxes.view(), {last_width_[0], last_width_[1], last_width_[2]}};
    run_plain(space(), AllCells{grid}, pass);
    for (int a = 0; a < axes; ++a)
      last_width_[a] =
          pass.width_of_box(a, grid.side[a] - 1) / (grid.side[a] < a_->grid.side[a] ? 2.0F : 1.0F);
    if (a_->border) boxes.border = a_->border->coarsened(pass.boxes());
    auto fused = std::make_unique<BoxLevel<Space>>(space(), *a_, boxes, plan);
    if (!fused->is_small() || facts_.depth == 0) small_.clear();
    if (fused->is_small() && facts_.depth > 0) small_.push_back(fused.get());
    add_level(a_->grid.cells()).fused = std::move(fused);
    facts_.jumps_above = facts_.jumps;
    a_ = boxes;
  }

  CONJURE_COLD void end_in_cells() {
    const Index cells = a_->grid.cells();
    // NOLINTNEXTLINE(readability-non-const-parameter): the pass writes there
    const auto solve = [space = space(), a = *a_](const float* b, float* x, Gate gate) {
      run_plain(space, AllCells{a.grid}, SolveCells{{{gate}, a.view(), b, x}});
    };
    add_level(cells).solver = {solve, {"", a_->words.bytes(), cells}, "diagonal"};
    if constexpr (Space::is_gpu) join_small_levels();
  }

  /// Their first then solves for all of them.
  CONJURE_COLD void join_small_levels() {
    const std::vector<Level<float, Space>>& levels = top_.levels;
    const std::size_t count = lesser<std::size_t>(small_.size(), SmallLevels::most - 1);
    if (count == 0) return;
    const std::size_t first = levels.size() - 1 - count;
    InOneTile loop{{static_cast<int>(count) + 1}};
    for (std::size_t k = 0; k < count; ++k) {
      const Level<float, Space>& level = levels[first + k];
      const Level<float, Space>& next = levels[first + k + 1];
      loop.levels.levels[k] = small_[small_.size() - count + k]->plain_visit(
          level.b.data(), level.x.data(), next.b.data(), next.x.data(), nullptr);
    }
    loop.levels.levels[count] = {
        {{}, a_->view(), levels.back().b.data(), levels.back().x.data()}, {}, {}, {}, {}};
    top_.levels[first].solver = {
        [space = space(), loop](const float* /*its own b*/, float* /*and x*/, Gate gate) {
          run_plain(space, loop, CellPass{gate});
        },
        {""},
        ", in one kernel with those below"};
  }

  CONJURE_COLD LevelInput<float, Space> as_rows() const {
    const Stencil a = a_->view();
    const Team<Space> team = team_with(team_, a.rows);
    LevelInput<float, Space> input{team, {}, {team.first_row, team.rows}, {}, true};
    input.row_sums = tabulate<float>(space(), a.rows, SurplusOf{a});
    Buffer<std::uint64_t> words;
    const RowTails<float> tails = a_->border ? a_->border->entries(input.columns, words) : RowTails<float>{};
    if (a_->border) a_->border->add_to_diagonal(a);
    input.a = export_rows(space(), a, a.rows, Export::everything, tails);
    input.a.columns = input.columns.size();
    // A box has the rounding of all its cells, but the links of one layer.
    const double growth =
        std::pow(static_cast<double>(team_.global_rows) / static_cast<double>(facts_.cells), 2.0 / 3);
    input.rounding =
        tabulate<float>(space(), a.rows, PartOfDiagonal{a, static_cast<float>(growth * recipe_.entry_error)});
    return input;
  }

  const LightSource<T, Space>& source_;
  const Recipe& recipe_;
  const Team<Space>& team_;
  std::optional<OwnedStencil<Space>> a_;  // of the present level, like the next two
  policy::GridFacts facts_{};
  float last_width_[axes] = {1, 1, 1};
  Buffer<Local> cell_of_row_;  // on the finest level, unless they have the same numbers
  TopLevels<float, Space> top_;
  std::vector<const BoxLevel<Space>*> small_;  // the last levels, as far as they are
};

}  // namespace conjure::detail
