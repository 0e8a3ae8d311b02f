// The engine of a solver rank. Alone it has an ordinary matrix, with graphs and persistent kernels; with
// others, its builder gives it a distributed one.
#pragma once

#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conjure/runtime/automatic/solve_plan.hpp"
#include "conjure/runtime/engine/coordinates.hpp"
#include "conjure/runtime/engine/eigenpairs.hpp"
#include "conjure/runtime/engine/operand.hpp"
#include "conjure/runtime/engine/vector_route.hpp"
#include "conjure/runtime/engine/watched_solve.hpp"

namespace conjure::detail {

template <class T, class Space>
class LocalEngine final : public Engine<T> {
  using Operand = detail::Operand<T, Space>;
  using Form = typename MatrixInput<T>::Form;

 public:
  CONJURE_COLD LocalEngine(const Space& space, const Choices& choices, MatrixBuilder<T, Space> build)
      : space_(space),
        choices_(choices),
        build_(std::move(build)),
        site_{AnyMemory(space), choices.log_view ? std::make_unique<Profiler>(space) : nullptr},
        owner_(
            [this](const auto& a, const auto& near_null) { return plan_.make_preconditioner(a, near_null); }),
        plan_(choices_, owner_, storing(build_), storing(store_matrix<T, Space>)),
        b_route_(space),
        x_route_(space) {
    owner_.set_null_space(choices.constant_null_space, {});
  }

  CONJURE_COLD void assemble(MatrixRole role, const MatrixInput<T>& given) override {
    if (role != MatrixRole::system) require_matrix();
    if (given.shared_evenly && !given.only_multiplied)
      check_square(given.rows, given.columns);  // before allocating
    const bool converts = given.form == Form::matrix;
    const auto call = begin_call(&site_, converts ? Stage::setup : Stage::assembly, Purpose::assembly);
    const Timed timed(space_, {converts ? "MatConvert" : "MatAssembly"});
    FormatOptions options = choices_.matrix;
    if (profiler() != nullptr && role == MatrixRole::system) {
      profiler()->forget_matrix();
      profiler()->managed_matrix_bytes = managed_bytes(space_, given.row_array) +
                                         managed_bytes(space_, given.column_indices) +
                                         managed_bytes(space_, given.values);
      options.survey = &profiler()->summary.formats;
    }
    const Operand built = build_(space_, given, options);
    if (!given.only_multiplied) built.matrix.check_square();
    take(role, built);
  }

  CONJURE_COLD void assemble_like(const Engine<T>& model, View<const T> values) override {
    const auto* other = dynamic_cast<const LocalEngine*>(&model);
    if (other == nullptr || other->space_ != space_) refuse_model();
    const std::optional<Operand> operand = other->operands_[slot(MatrixRole::system)];
    if (!operand || !operand->update_values) refuse_model();
    MatrixInput<T> input;
    input.values = values;
    input.shares = operand->matrix.model().shares;
    input.model = &*operand;
    assemble(MatrixRole::system, input);
  }

  CONJURE_COLD void borrow(MatrixRole role, const AnyOperand& any) override {
    const auto& operand = static_cast<const Operand&>(any);
    if (role != MatrixRole::system) require_matrix();
    if (operand.matrix.team().space != space_)
      fail("the matrix is on another device or stream than the solver");
    operand.matrix.check_square();
    take(role, operand);
  }

  CONJURE_COLD void update_values(MatrixRole role, const ValueParts<T>& values) override {
    const std::optional<Operand>& operand = operands_[slot(role)];
    if (!operand || !operand->update_values) refuse_new_values(role);
    const auto call = begin_call(&site_, Stage::assembly, Purpose::assembly);
    const Timed timed(space_, {"MatUpdateValues"});
    if (!steps_arena_ && keeps_scratch(operand->matrix)) steps_arena_ = open_arena(space_);
    operand->update_values(values);
  }

  void set_preconditioner(const AnyPreconditioner<T>& m) override {
    plan_.drop_method();
    owner_.set_preconditioner(m);
  }

  void set_null_space(const NullSpace<T>& null_space) override {
    plan_.set_null_space(null_space.constant, b_route_.keep(null_space.vectors));
  }

  void set_near_null_space(const std::vector<View<const T>>& vectors) override {
    owner_.set_near_null_space(b_route_.keep(vectors));
    change_structure(&Structure<T>::nodes, {});
  }

  CONJURE_COLD void set_fields(Indices fields) override {
    std::vector<Index> named;
    with_matrix([&] {
      named = b_route_.on_host(fields);
      check_one_for_each_row("the fields", fields.size(), rows());
      if (std::ranges::any_of(named, [](Index field) { return field < 0; }))
        fail("fields count from 0, and one is negative");
    });
    change_structure(&Structure<T>::fields, std::make_shared<const std::vector<Index>>(std::move(named)));
  }

  CONJURE_COLD void set_coordinates(View<const T> coordinates, Index dimension,
                                    const std::optional<Indices>& components) override {
    std::vector<std::vector<T>> motions;
    std::shared_ptr<const Nodes> nodes;
    with_matrix([&] {
      const std::vector<T> given = b_route_.on_host(coordinates);
      check_coordinates<T>(given);
      const Points<T> points =
          components
              ? checked_points<T>({dimension, given, HostArray<Index>(b_route_.on_host(*components))}, rows())
              : NodeRows(owner_.matrix(), plan_.structure(), given).points(dimension, plan_.store());
      motions = points.motions();
      nodes = std::make_shared<const Nodes>(points.nodes());
    });
    owner_.set_near_null_space(b_route_.keep({motions.begin(), motions.end()}));
    change_structure(&Structure<T>::nodes, nodes);
  }

  CONJURE_COLD void set_gradient(const GradientInput<T>& given) override {
    require_matrix();
    const Team<Space>& team = owner_.matrix().team();
    change_structure(&Structure<T>::edges, std::make_shared<const Edges<T>>(
                                               edges_of(team.comm, {team.first_row, team.rows}, given)));
  }

  CONJURE_COLD void set_edges(Indices ends, View<const T> tangents, Index dimension) override {
    change_structure(&Structure<T>::edges,
                     std::make_shared<const Edges<T>>(
                         Edges<T>{dimension, b_route_.on_host(ends), b_route_.on_host(tangents)}));
  }

  void set_changed() override { owner_.set_changed(); }

  void set_stream([[maybe_unused]] void* stream) override {
    if constexpr (HasDevices<Space>) space_.change_stream(stream);
  }

  CONJURE_COLD void set_up(Goal goal) override {
    require_matrix();
    if (goal == Goal::linear_solves ? plan_.is_current() : owner_.is_current() && !choices_.chooses()) return;
    const auto call = begin_call(&site_, Stage::setup, Purpose::method);
    // The method's vectors can take the place of what the preconditioner's set-up frees.
    const auto arena = choices_.preconditioner.kind.needs_room ? open_arena(space_) : nullptr;
    if (choices_.preconditioner.kind.needs_room) plan_.make_room();
    const auto update_method = [&] { plan_.update(operands_[slot(MatrixRole::system)]->cg_products); };
    plan_.choose(goal, goal != Goal::linear_solves || is_model_);
    if (goal == Goal::preconditioning && !owner_.is_current()) plan_.prove(update_method);
    if (goal == Goal::linear_solves) {
      update_method();
      if (choices_.guess_size > 0 && !guess_) guess_.emplace(owner_.matrix().team(), choices_.guess_size);
    } else if (!owner_.is_current()) {
      owner_.update_preconditioner();
      owner_.update_null_space({});
    }
    space_.synchronize();
  }

  CONJURE_COLD void begin_solve(View<const T> b, View<T> x, const Settings& settings) override {
    check_distinct(b, x, "b and x");
    result_ = std::move(solve_columns(b, x, {0, 1, 1}, settings).front());
  }

  CONJURE_COLD std::vector<Result> solve_columns(View<const T> b, View<T> x, ColumnRange range,
                                                 const Settings& settings) override {
    std::vector<Result> results;
    for (Index done = 0; done < range.count; done = std::ssize(results)) {
      plan_.expect(settings);
      set_up(Goal::linear_solves);
      if (range.first + done == 0) history_.begin(choices_.history_file);
      for (Result& result : solve_some(b, x, done, range.count, settings)) {
        history_.add(result);
        if (!settings.history) result.history = {};
        if (choices_.converged_reason) *output_ << reason_line(result);
        if (choices_.view) *output_ << description(&settings);
        results.push_back(std::move(result));
      }
    }
    if (range.first + range.count == range.of_all) history_.end();
    tell_options_left();
    return results;
  }

  Result end_solve() override { return std::move(result_); }

  CONJURE_COLD EigenResult eigenpairs(EigenMethod<T> method, View<T> vectors,
                                      const EigenSettings& given) override {
    check_eigenpair_count(given.count);
    require_matrix();
    EigenSettings settings = given;
    if (!settings.target) settings.target = choices_.eigen_target;
    settings.target ? owner_.update_null_space({}) : set_up(Goal::eigenpairs);
    EigenResult result = eigenpairs_in_space(method, vectors, settings);
    if (choices_.view) {
      *output_ << eigen_lines(settings, eigen_tolerance<T>(settings),
                              operands_[slot(MatrixRole::mass)].has_value())
               << null_space_line() << system_lines();
    }
    tell_options_left();
    return result;
  }

  CONJURE_COLD void apply(View<const T> x, View<T> y) override {
    require_matrix();
    in_space(x, y, [&](const T* local_x, T* local_y) { owner_.matrix().apply(local_x, local_y); });
  }

  CONJURE_COLD void precondition(View<const T> r, View<T> z, bool transposed) override {
    if (!owner_.has_preconditioner()) fail("the preconditioner has not been set up");
    in_space(r, z, [&](const T* local_r, T* local_z) {
      const AnyPreconditioner<T>& m = owner_.system().preconditioner;
      (transposed ? m.transposed() : m).apply(space_, local_r, local_z, rows(), nullptr);
    });
  }

  CONJURE_COLD void set_product(Index size, const std::function<void(const T*, T*)>& product) override {
    auto made = std::make_unique<FunctionOperator<T, Space>>(space_, size, product);
    take(MatrixRole::system, Operand(*made));
    function_ = std::move(made);
  }

  CONJURE_COLD HostCsr rows_on_host() const override {
    return FirstRank<T, Space>(owner_.matrix().team()).matrix(owner_.matrix());
  }

  CONJURE_COLD ProductProbe<T> probe_product() const override {
    const AnyMatrix<T, Space>& a = owner_.matrix();
    Operation product = a.product(1);
    product.bytes += a.model().columns * Index{sizeof(T)};
    return {a.team().comm, rows(), a.model().columns, [a, product](ProductPart part, const T* x, T* y) {
              const Timed timed(part == ProductPart::whole ? &a.team().space.ledger() : nullptr, product);
              a.entries()->multiply_part(part, x, y);
            }};
  }

  CONJURE_COLD Records records() override {
    if (profiler() == nullptr) fail("a solver keeps a profile only with -log_view");
    return profiler()->records();
  }

  /// A sample need not have the matrix's null space, so the model only makes room for it.
  CONJURE_COLD Records dry_run(const Coo<T>& given, const PlannedInput& planned) override {
    const Coo<T> sample =
        planned.solves ? cut_to_nodes(leading_block(given), choices_.rows_of_node(planned.rows)) : given;
    Choices choices = choices_;
    choices.log_view = false;
    choices.constant_null_space = owner_.has_constant_null_space() && sample.rows == planned.rows &&
                                  std::ssize(sample.values) == planned.entries;
    LocalEngine model(space_, choices, store_matrix<T, Space>);
    model.is_model_ = true;
    const auto build = [&](Assembler<T, Space>& assembler) {
      MatrixInput<T> input = MatrixInput<T>::of(Form::assembly, [&] { return assembler.finish(); });
      input.only_multiplied = !planned.solves;
      model.assemble(MatrixRole::system, input);
    };
    return {scale_model<T, Space>(space_, sample, planned, build, [&] {
      std::vector<Buffer<T>> near_null;
      for (const Buffer<T>& v : owner_.near_null_space())
        near_null.push_back(Buffer<T>::borrow(v.data(), lesser(v.size(), sample.rows)));
      model.owner_.set_near_null_space(near_null);
      if (planned.solves) model.set_up(Goal::linear_solves);
      const Index projecting = owner_.null_vectors().empty() ? 0 : std::ssize(owner_.null_vectors()) + 1;
      const Buffer<T> vectors(
          space_, projecting * sample.rows + (planned.vectors ? sample.rows + sample.columns : 0));
    })};
  }

  Settings& settings() override { return choices_.settings; }

  void set_output(std::ostream& output) override {
    output_ = &output;
    if (profiler() != nullptr) profiler()->output = &output;
  }

  CONJURE_COLD EngineSummary summary() const override {
    EngineSummary summary{.method = plan_.method_name(), .on_gpu = HasDevices<Space>, .projects = projects()};
    if (!owner_.has_matrix()) return summary;
    const OperatorModel<T, Space>& a = owner_.matrix().model();
    summary.rows = a.team.rows;
    summary.first_row = a.team.first_row;
    summary.block_size = block_size_;
    summary.has_fixed_rows = !owner_.system().fixed.empty();
    if (a.team.transport) summary.transport = a.team.transport->name();
    if (!operands_[slot(MatrixRole::system)]->update_values) return summary;
    summary.nonzeros = a.nonzeros;
    summary.format = a.format().c_str();
    return summary;
  }

  CONJURE_COLD std::string description(const Settings* given) const override {
    if (given == nullptr) return system_lines();
    const Settings& settings = *given;
    const Method<T>* method = plan_.method();
    return text("KSP Object:\n  type: ", method != nullptr ? method->summary() : "not set up",
                "\n  tolerances: relative ", relative_tolerance<T>(settings),
                settings.relative_to_first ? " to the first residual" : "", ", absolute ", settings.atol,
                ", divergence ",
                settings.divtol.value_or(method != nullptr ? method->default_divtol() : usual_divtol),
                settings.min_iterations > 0 ? text(", at least ", settings.min_iterations) : "", ", at most ",
                settings.max_iterations, " iterations", settings.accepts_limit ? ", which is no failure" : "",
                "\n  norm: ", norm_name(tested_norm(settings)),
                settings.residual_scale != 1 ? text(", over ", settings.residual_scale) : "",
                settings.norm == Norm::automatic ? ", and with each row in its own units" : "",
                guess_ ? text("\n  guess: projected onto the last ", guess_->count(), " of at most ",
                              choices_.guess_size, " solutions")
                       : "",
                "\n", null_space_line(), system_lines());
  }

  std::string advice() const override { return plan_.advice(); }
  const Site* site() const override { return &site_; }

 private:
  Profiler* profiler() const { return site_.profiler.get(); }
  Index rows() const { return owner_.matrix().team().rows; }

  StoreMatrix<T, Space> storing(const MatrixBuilder<T, Space>& build) const {
    return [space = space_, build](const MatrixInput<T>& given) {
      const Operand stored = build(space, given, {});
      return OwnMatrix<T, Space>{stored.matrix, stored.update_values};
    };
  }

  void require_matrix() const override {
    if (!owner_.has_matrix()) fail("the solver has no matrix yet: call assemble or set_operator first");
  }

  void with_matrix(const std::function<void()>& work) const {
    require_matrix();
    owner_.matrix().team().comm.agree(work);
  }

  template <class Part>
  void change_structure(Part Structure<T>::* part, const std::type_identity_t<Part>& value) {
    Structure<T> structure = plan_.structure();
    structure.*part = value;
    plan_.set_structure(structure);
  }

  CONJURE_COLD void take(MatrixRole role, const Operand& operand) {
    const AnyMatrix<T, Space>& matrix = operand.matrix;
    if (role == MatrixRole::mass) {
      check_same_rows(owner_.matrix(), matrix, "B");
    } else if (role == MatrixRole::preconditioning) {
      check_same_rows(owner_.matrix(), matrix, "the preconditioning matrix");
      plan_.drop_method();
      owner_.set_preconditioning_matrix(matrix);
    } else {
      plan_.leave_matrix(matrix);
      if (!keeps_scratch(matrix)) steps_arena_.reset();
      for (std::optional<Operand>& old : operands_) old.reset();
      owner_.set_matrix(matrix);
      if (guess_ && matrix.team().comm.any(guess_->rows() != rows())) guess_.reset();
      block_size_ = choices_.block_size.value_or(1);
      if (choices_.finds_block_size() && matrix.entries() != nullptr)
        matrix.team().comm.agree(
            [&] { block_size_ = matrix.entries()->sample()->node_size(matrix.team().comm); });
      if (profiler() != nullptr) {
        profiler()->summary.rows = rows();
        profiler()->summary.nonzeros = matrix.model().local_nonzeros;
      }
    }
    operands_[slot(role)] = operand;
  }

  /// Each step allocates the same arrays. Up to this size that takes long, and keeping them costs little.
  static bool keeps_scratch(const AnyMatrix<T, Space>& a) { return a.cost().bytes <= Index{256} << 20; }

  bool projects() const { return guess_ && guess_->count() > 0; }

  /// For work that reads x and writes y.
  CONJURE_COLD void in_space(View<const T> x, View<T> y, const std::function<void(const T*, T*)>& work) {
    const auto call = begin_call(&site_, std::nullopt, Purpose::staging);
    const AnyMatrix<T, Space>& a = owner_.matrix();
    View<const T> local_x;
    View<T> local_y;
    a.team().comm.agree([&] {
      local_x = b_route_.enter(x, a.model().columns);
      local_y = x_route_.enter(y, rows(), false);
      check_vector(space_, local_x, a.model().columns, "x");
      check_vector(space_, local_y, rows(), "y");
      check_distinct(local_x, local_y, "x and y");
    });
    work(local_x.data(), local_y.data());
    x_route_.leave(local_y, y);
  }

  /// As many columns from the `first` on as can go together. The size of a single one is yet to be checked.
  CONJURE_COLD std::vector<Result> solve_some(View<const T> all_b, View<T> all_x, Index first, Index of,
                                              const Settings& given) {
    const WatchedSolve watched(choices_, given, relative_tolerance<T>(given), *output_);
    const Settings& settings = watched.settings();
    const auto call = begin_call(&site_, Stage::solve, Purpose::staging);
    const bool guesses = guess_ && !given.transpose;
    const Index count = guesses ? 1 : plan_.prepare_columns(of - first, settings);
    const View<const T> b = of == 1 ? all_b : View<const T>(all_b.data() + first * rows(), count * rows());
    const View<T> x = of == 1 ? all_x : View<T>(all_x.data() + first * rows(), count * rows());
    const View<const T> local_b = b_route_.enter(b, count * rows());
    const View<T> local_x = x_route_.enter(x, count * rows(), settings.use_guess && !(guesses && projects()));
    const std::function<void()> renew = [this] { set_up(Goal::linear_solves); };
    std::vector<Result> results;
    if (count == 1) {
      const auto solve = [&](const Settings& adjusted) {
        return plan_.solve(local_b, local_x, adjusted, renew);
      };
      if (guesses && projects()) plan_.check(local_b, local_x, settings);
      results.push_back(guesses ? guess_->around(owner_, local_b.data(), local_x.data(), settings, solve)
                                : solve(settings));
    } else {
      std::vector<ColumnSolve<T>> columns;
      columns.reserve(static_cast<std::size_t>(count));
      for (Index k = 0; k < count; ++k)
        columns.push_back({local_b.data() + k * rows(), local_x.data() + k * rows(),
                           k == 0 ? settings : watched.silent(this->poll)});
      results = plan_.solve(columns, renew);
      for (std::size_t k = 1; k < results.size(); ++k) watched.replay(results[k]);
    }
    x_route_.leave(local_x, x);
    if (Profiler* kept = profiler()) {
      for (const Result& result : results)
        kept->note_solve(plan_.method()->name(), owner_.system().preconditioner.name(), result.iterations);
      kept->managed_vector_bytes = managed_bytes(space_, b) + managed_bytes(space_, x);
      if (kept->managed_vector_bytes + kept->managed_matrix_bytes > 0)
        kept->summary.capacity = space_.capacity();
    }
    return results;
  }

  /// All that it allocates is freed when it returns.
  CONJURE_COLD EigenResult eigenpairs_in_space(EigenMethod<T> method, View<T> vectors,
                                               const EigenSettings& settings) {
    const auto call = begin_call(&site_, Stage::solve, Purpose::staging);
    VectorRoute<T, Space> route(space_);
    const View<T> local = route.enter(vectors, settings.count * rows(), settings.use_guess);
    const BookedAs booked(space_.ledger(), Purpose::method);
    const std::optional<Operand>& mass = operands_[slot(MatrixRole::mass)];
    EigenResult result =
        method(EigenProblem<T, Space>{{}, owner_.system(), owner_.matrix(), mass ? &mass->matrix : nullptr},
               local, settings);
    if (result.reason != Reason::diverged_nanorinf) route.leave(local, vectors);
    if (profiler() != nullptr)
      profiler()->note_solve(settings.target ? "lanczos" : "lobpcg",
                             settings.target ? "lu" : owner_.system().preconditioner.name(),
                             result.iterations);
    return result;
  }

  CONJURE_COLD std::string null_space_line() const {
    const std::size_t count = owner_.null_vectors().size() + (owner_.has_constant_null_space() ? 1 : 0);
    return text("  null space: ", count == 0 ? "none" : text(count, " vectors"), "\n");
  }

  /// The end of a description, which is the same for every method.
  CONJURE_COLD std::string system_lines() const {
    const AnyMatrix<T, Space>* p = owner_.preconditioning_matrix();
    return text(
        "PC Object:\n  type: ",
        owner_.has_preconditioner() ? owner_.system().preconditioner.description() : "not set up",
        p != nullptr ? text("\n  built from a preconditioning matrix: ", p->model().description()) : "",
        "\nMat Object:\n  type: ", owner_.has_matrix() ? matrix_lines() : "none yet",
        ", precision: ", sizeof(T) == 8 ? "double" : "single", fixed_line(),
        "\n  space: ", space_.description(), "\n", plan_.description());
  }

  CONJURE_COLD std::string matrix_lines() const {
    const OperatorModel<T, Space>& a = owner_.matrix().model();
    return text(a.description(), "\n  rows: ", a.team.global_rows,
                owner_.matrix().own_kernels() ? text(", nonzeros: ", a.nonzeros) : "");
  }

  CONJURE_COLD std::string fixed_line() const {
    if (!owner_.has_matrix() || owner_.system().fixed.empty()) return {};
    const FixedRows<T>& fixed = owner_.system().fixed;
    return text("\n  rows that only fix a value: ", fixed.count(),
                fixed.has_penalty() ? ", by a penalty" : "", "; they are solved first");
  }

  void tell_options_left() {
    if (std::exchange(choices_.options_left, false)) *output_ << options_left_lines(choices_.options);
  }

  Space space_;
  Choices choices_;
  MatrixBuilder<T, Space> build_;
  std::ostream* output_ = &std::cout;
  Site site_;
  std::shared_ptr<void> steps_arena_;  // open from the first new values on
  std::unique_ptr<FunctionOperator<T, Space>> function_;
  std::optional<Operand> operands_[matrix_roles];
  SystemOwner<T, Space> owner_;
  SolvePlan<T, Space> plan_;
  std::optional<ProjectedGuess<T, Space>> guess_;
  Index block_size_ = 1;
  bool is_model_ = false;  // of a dry run
  VectorRoute<T, Space> b_route_;
  VectorRoute<T, Space> x_route_;
  HistoryFile history_;
  Result result_;
};

template <class T, class Space>
std::unique_ptr<Engine<T>> make_local_engine(const Space& space, const Choices& choices,
                                             const MatrixBuilder<T, Space>& build) {
  return std::make_unique<LocalEngine<T, Space>>(space, choices, build);
}

}  // namespace conjure::detail
