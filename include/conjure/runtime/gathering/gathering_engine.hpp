// The engine for MPI. It passes each rank's arrays to a solver rank, whose own engine does the work, and
// passes the answers back. It names no space, so it is compiled once for all of them.
#pragma once

#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "conjure/runtime/engine/engine.hpp"
#include "conjure/runtime/flags/choices.hpp"
#include "conjure/runtime/gathering/arrays.hpp"
#include "conjure/solver/eigen/eigen_solver.hpp"

namespace conjure::detail {

template <>
struct Members<Result> {
  static void visit(auto& r, const auto& with) {
    with(r.converged, r.reason, r.iterations, r.residual_norm, r.relative_residual, r.message, r.history,
         r.inconsistency, r.initial_residual_norm);
  }
};

template <>
struct Members<EigenResult> {
  static void visit(auto& r, const auto& with) {
    with(r.converged, r.reason, r.iterations, r.eigenvalues, r.residuals, r.message);
  }
};

/// What depends on the space.
template <class T>
struct SolverRankMaker {
  std::optional<DeviceAccess> devices;  // none on the host
  std::function<std::unique_ptr<Engine<T>>(const RankPlace&, const Mpi& solvers, Halo, const Choices&)> make;
};

template <class T>
class GatheringEngine final : public Engine<T> {
  using Views = std::vector<View<const T>>;

 public:
  CONJURE_COLD GatheringEngine(const Mpi& comm, const Options& options, const SolverRankMaker<T>& maker)
      : world_(comm.handle()) {
    std::optional<MpiChoices> mpi_choices;
    world_.agree([&] {
      choices_.emplace(options);
      mpi_choices.emplace(options);
    });
    choices_->terms().add("-halo", lower_case(options.text("-halo").value_or("auto"))).check(AnyComm(world_));
    gathering_.emplace(world_, place_ranks(world_, *mpi_choices, maker.devices));
    summary_ = {
        .format = "", .solver_ranks = gathering_->solver_count(), .on_gpu = maker.devices.has_value()};
    gathering_->lead([&] { become_solver_rank(maker, mpi_choices->halo); });
  }

  /// If it fails, the old matrix stays.
  CONJURE_COLD void assemble(MatrixRole role, const MatrixInput<T>& input) override {
    role == MatrixRole::system ? require_idle() : require_matrix();
    const auto call = begin_call(site(), Stage::assembly, Purpose::assembly);
    const MatrixInput<T> given = with_local_rows(role, input);
    const std::shared_ptr<GatheredArrays<T>> arrays =
        role == MatrixRole::system ? arrays_for(given.rows) : arrays_;
    const auto all = arrays->matrix(given);
    lead([&] { inner_->assemble(role, all.input); });
    if (role == MatrixRole::system) take_rows(arrays);
    inputs_[slot(role)] = given.values.size();
  }

  CONJURE_COLD void assemble_like(const Engine<T>& model, View<const T> values) override {
    require_idle();
    const auto* other = dynamic_cast<const GatheringEngine*>(&model);
    world_.agree([&] {
      if (other == nullptr || other->solving_ || !other->inputs_[slot(MatrixRole::system)] ||
          !gathering_->is_like(*other->gathering_))
        refuse_model();
    });
    const auto call = begin_call(site(), Stage::assembly, Purpose::assembly);
    const Index inputs = *other->inputs_[slot(MatrixRole::system)];
    const std::shared_ptr<GatheredArrays<T>> arrays = arrays_for(other->summary_.rows);
    with_values(*arrays, values, inputs, [&](const ValueParts<T>& all) {
      inner_->assemble_like(*other->inner_, all.size() > 0
                                                ? View<const T>(all.parts().front().data(), all.size())
                                                : View<const T>());
    });
    take_rows(arrays);
    inputs_[slot(MatrixRole::system)] = inputs;
  }

  CONJURE_COLD void update_values(MatrixRole role, const ValueParts<T>& values) override {
    require_matrix();
    if (!inputs_[slot(role)]) refuse_new_values(role);
    const auto call = begin_call(site(), Stage::assembly, Purpose::assembly);
    with_values(*arrays_, values, *inputs_[slot(role)],
                [&](const ValueParts<T>& all) { inner_->update_values(role, all); });
  }

  CONJURE_COLD void borrow(MatrixRole role, const AnyOperand& operand) override {
    require_all_to_solve("an operator");
    world_.agree([&] {
      if (operand.ranks != world_.size() || operand.rank != world_.rank())
        fail("an operator for this solver must be spread over its ranks: a Distributed, or one with comm()");
    });
    lead([&] { inner_->borrow(role, operand); });
    if (role == MatrixRole::system) take_rows(arrays_for(inner_->summary().rows));
    inputs_[slot(role)].reset();
  }

  CONJURE_COLD void set_preconditioner(const AnyPreconditioner<T>& m) override {
    require_all_to_solve("a preconditioner");
    inner_->set_preconditioner(m);
  }

  CONJURE_COLD void set_null_space(const NullSpace<T>& null_space) override {
    const auto all = gather(null_space.vectors, terms_of(null_space));
    lead([&] { inner_->set_null_space({null_space.constant, {all.begin(), all.end()}}); });
  }

  CONJURE_COLD void set_near_null_space(const Views& vectors) override {
    const auto all = gather(vectors, Terms().add("the number of near-null vectors", vectors.size()));
    lead([&] { inner_->set_near_null_space({all.begin(), all.end()}); });
  }

  CONJURE_COLD void set_fields(Indices fields) override {
    Buffer<Index> memory;
    const Indices all = for_each_row(fields, "the fields", memory);
    lead([&] { inner_->set_fields(all); });
  }

  CONJURE_COLD void set_coordinates(View<const T> coordinates, Index dimension,
                                    const std::optional<Indices>& components) override {
    require_matrix();
    gathering_->check(
        [] {}, Terms().add("the dimension", dimension).add("giving components", components.has_value()));
    Buffer<Index> memory;
    const auto of_rows =
        components ? std::optional(for_each_row(*components, "the components", memory)) : std::nullopt;
    const Buffer<T> all = arrays_->joined(coordinates, "the coordinates");
    lead([&] { inner_->set_coordinates(all, dimension, of_rows); });
  }

  CONJURE_COLD void set_gradient(const GradientInput<T>& given) override {
    require_matrix();
    gathering_->check([] {}, Terms().add("the dimension", given.dimension));
    const Edges<T> edges = edges_of(AnyComm(world_), arrays_->local_rows(), given);
    set_edges(edges.ends, edges.tangents, edges.dimension);
  }

  CONJURE_COLD void set_edges(Indices ends, View<const T> tangents, Index dimension) override {
    Buffer<Index> memory;
    const Indices all_ends = arrays_->joined(ends, "the edges", memory);
    const Buffer<T> all_tangents = arrays_->joined(tangents, "the edges");
    lead([&] { inner_->set_edges(all_ends, all_tangents, dimension); });
  }

  void set_changed() override {
    if (inner_) inner_->set_changed();
  }

  void set_stream(void* stream) override {
    require_idle();
    gathering_->lead([&] { inner_->set_stream(stream); });
  }

  CONJURE_COLD void set_up(Goal goal) override {
    require_matrix();
    const auto call = begin_call(site(), Stage::setup, Purpose::caller);
    lead([&] { inner_->set_up(goal); });
  }

  void begin_solve(View<const T> b, View<T> x, const Settings& settings) override {
    begin(b, x, settings, false);
  }

  CONJURE_COLD Result end_solve() override {
    if (!std::exchange(solving_, false)) fail("solve_end needs a solve_begin before it");
    Packet answer = arrays_->end();
    auto result = answer.take<Result>();
    adopt(answer.take<EngineSummary>());
    view_places();
    return result;
  }

  Result solve(View<const T> b, View<T> x, const Settings& settings) override {
    begin(b, x, settings, true);
    return end_solve();
  }

  CONJURE_COLD std::vector<Result> solve_columns(View<const T> b, View<T> x, ColumnRange range,
                                                 const Settings& settings) override {
    const auto call = begin_call(site(), Stage::solve, Purpose::caller);
    arrays_->begin({b, "b", x, "x", settings.use_guess, range.count}, true, terms_of<T>(settings),
                   [&](View<const T> all_b, View<T> all_x, Packet& answer) {
                     for (const Result& each : inner_->solve_columns(all_b, all_x, range, settings))
                       answer.put(each);
                     answer.put(inner_->summary());
                     share_records();
                     return true;
                   });
    Packet answer = arrays_->end();
    std::vector<Result> results;
    while (std::ssize(results) < range.count) results.push_back(answer.take<Result>());
    adopt(answer.take<EngineSummary>());
    view_places();
    return results;
  }

  CONJURE_COLD EigenResult eigenpairs(EigenMethod<T> method, View<T> vectors,
                                      const EigenSettings& settings) override {
    require_matrix();
    gathering_->check([&] { check_eigenpair_count(settings.count); }, terms_of<T>(settings));
    const auto call = begin_call(site(), Stage::solve, Purpose::caller);
    arrays_->begin(
        {std::nullopt, "", vectors, "the array of eigenvectors", settings.use_guess, settings.count}, true,
        {}, [&](View<const T> /*none*/, View<T> all, Packet& answer) {
          const EigenResult found = inner_->eigenpairs(method, all, settings);
          answer.put(found);
          return found.reason != Reason::diverged_nanorinf;
        });
    Packet answer = arrays_->end();
    auto result = answer.take<EigenResult>();
    if (choices_->log_view) lead([] {});
    view_places();
    return result;
  }

  void apply(View<const T> x, View<T> y) override {
    pass_through(x, y, [&](View<const T> all_x, View<T> all_y) { inner_->apply(all_x, all_y); });
  }

  void precondition(View<const T> r, View<T> z, bool transposed) override {
    pass_through(r, z,
                 [&](View<const T> all_r, View<T> all_z) { inner_->precondition(all_r, all_z, transposed); });
  }

  ProductProbe<T> probe_product() const override { return inner_->probe_product(); }

  CONJURE_COLD Records records() override {
    require_idle();
    if (!choices_->log_view) fail("a solver keeps a profile only with -log_view");
    Records all = collect([&] { return site()->profiler->record(); });
    if (world_.rank() == 0) site()->profiler->all_ranks = all;
    return all;
  }

  CONJURE_COLD Records dry_run(const Coo<T>& sample, const PlannedInput& local) override {
    require_idle();
    PlannedInput group = local;
    group.rows = gathering_->tally(local.rows).total;
    group.entries = gathering_->tally(local.entries).total;
    group.gathered = gathering_->gathers();
    group.among_ranks = gathering_->solver_count() > 1;
    group.vectors = summary_.on_gpu || group.gathered;
    return collect([&] {
      Record record = inner_->dry_run(sample, group).front();
      record.rank = world_.rank();
      record.node = gathering_->place().node;
      return record;
    });
  }

  Settings& settings() override { return choices_->settings; }

  void set_output(std::ostream& output) override {
    output_ = &output;
    if (world_.rank() == 0) inner_->set_output(output);
  }

  EngineSummary summary() const override { return summary_; }

  CONJURE_COLD std::string description(const Settings* settings) const override {
    return (inner_ ? inner_->description(settings) : "") + places();
  }

  std::string advice() const override { return inner_ ? inner_->advice() : ""; }
  const Site* site() const override { return inner_ ? inner_->site() : nullptr; }

 private:
  void agree(const Terms& terms, const std::function<void()>& check) override {
    gathering_->check(check, terms);
  }

  /// Only the first prints.
  CONJURE_COLD void become_solver_rank(const SolverRankMaker<T>& maker, Halo halo) {
    Choices quiet = *choices_;
    if (world_.rank() != 0) {
      quiet.progress = false;
      quiet.history_file.reset();
    }
    inner_ = maker.make(gathering_->place(), gathering_->solvers(), halo, quiet);
    if (world_.rank() != 0) inner_->set_output(silence_);
    if (Profiler* profiler = site()->profiler.get()) {
      profiler->summary.rank = world_.rank();
      profiler->summary.node = gathering_->place().node;
      profiler->all_ranks.emplace();
      gathering_->solvers().report_to(site()->memory.ledger());
    }
  }

  void require_idle() const {
    if (solving_) fail("a solve has begun: call solve_end first");
  }

  void require_matrix() const override {
    require_idle();
    if (!arrays_) fail("the solver has no matrix yet: call assemble or set_operator first");
  }

  void require_all_to_solve(const char* what) const {
    require_idle();
    if (gathering_->gathers())
      fail(what,
           " of the caller's works on each rank's own rows, so no rank can be gathered: use -solver_ranks "
           "all");
  }

  CONJURE_COLD void begin(View<const T> b, View<T> x, const Settings& settings, bool stay) {
    require_matrix();
    const auto call = begin_call(site(), Stage::solve, Purpose::caller);
    arrays_->begin({b, "b", x, "x", settings.use_guess && (!summary_.projects || settings.transpose)}, stay,
                   terms_of<T>(settings), [&](View<const T> all_b, View<T> all_x, Packet& answer) {
                     answer.put(inner_->solve(all_b, all_x, settings));
                     answer.put(inner_->summary());
                     share_records();
                     return true;
                   });
    solving_ = true;
  }

  CONJURE_COLD void pass_through(View<const T> x, View<T> y,
                                 const std::function<void(View<const T>, View<T>)>& work) {
    require_matrix();
    const auto call = begin_call(site(), std::nullopt, Purpose::caller);
    arrays_->begin({x, "x", y, "y", false}, true, {},
                   [&](View<const T> all_x, View<T> all_y, Packet& /*answer*/) {
                     work(all_x, all_y);
                     share_records();
                     return true;
                   });
    arrays_->end();
  }

  /// Collective. A `Coo` has the global size, and a second matrix must have the rows of A.
  CONJURE_COLD MatrixInput<T> with_local_rows(MatrixRole role, MatrixInput<T> given) const {
    world_.agree([&] {
      Terms()
          .add("the rows of the Coo", given.shared_evenly ? text(given.rows) : "none")
          .check(AnyComm(world_));
      if (given.shared_evenly) check_square(given.rows, given.columns);
      const Index expected = given.shared_evenly ? arrays_ ? arrays_->global_rows() : 0 : summary_.rows;
      if (role != MatrixRole::system && given.rows != expected)
        fail("rank ", world_.rank(), ": the ", name_of(role), " has ", given.rows, " rows, but A has ",
             expected);
    });
    if (std::exchange(given.shared_evenly, false))
      given.rows = role == MatrixRole::system ? even_share(world_, given.rows).count : summary_.rows;
    return given;
  }

  /// The solver ranks work with their groups' new values, of which this rank must give so many.
  CONJURE_COLD void with_values(GatheredArrays<T>& arrays, const ValueParts<T>& values, Index expected,
                                const std::function<void(const ValueParts<T>&)>& work) {
    const auto all = arrays.new_values(values, expected);
    try {
      lead([&] { work(all.parts); });
    } catch (const Error&) {
      arrays.name_bad_value(values);
      throw;
    }
  }

  /// Collective. The present ones, if all ranks keep their rows.
  std::shared_ptr<GatheredArrays<T>> arrays_for(Index local_rows) {
    if (world_.least(arrays_ && arrays_->local_rows().count == local_rows ? 1 : 0) == 1) return arrays_;
    return std::make_shared<GatheredArrays<T>>(*gathering_, inner_ ? &site()->memory : nullptr,
                                               Partition(world_, local_rows), world_.rank());
  }

  /// For a new A.
  void take_rows(std::shared_ptr<GatheredArrays<T>> arrays) {
    arrays_ = std::move(arrays);
    summary_.rows = arrays_->local_rows().count;
    summary_.first_row = arrays_->local_rows().first;
    for (std::optional<Index>& count : inputs_) count.reset();
  }

  /// The solver ranks work, and tell their groups what the matrix is now.
  CONJURE_COLD void lead(const std::function<void()>& work) {
    Packet told = gathering_->ask([] {},
                                  [&](Packet& answer) {
                                    work();
                                    share_records();
                                    answer.put(inner_->summary());
                                  });
    adopt(told.take<EngineSummary>());
  }

  void adopt(const EngineSummary& now) {
    summary_.has_fixed_rows = now.has_fixed_rows;
    summary_.projects = now.projects;
    summary_.nonzeros = now.nonzeros;
    summary_.block_size = now.block_size;
    summary_.format = now.format;
    summary_.method = now.method;
    summary_.transport = now.transport;
  }

  /// Collective over the solver ranks. The first gets the packets of all.
  CONJURE_COLD std::string gather_records(const std::function<Record()>& record) const {
    Packet packet;
    gathering_->solvers().agree([&] { packet.put(record()); });
    return gathering_->solvers().gather(packet.bytes());
  }

  /// So that the first solver rank can print the profile at any time without the others.
  void share_records() const {
    if (Profiler* profiler = site()->profiler.get())
      profiler->all_ranks = unpack_records(gather_records([&] { return profiler->record(); }));
  }

  /// The records of all solver ranks, on all ranks.
  CONJURE_COLD Records collect(const std::function<Record()>& record) {
    std::string packed;
    gathering_->lead([&] { packed = gather_records(record); });
    return unpack_records(world_.broadcast(packed, 0));
  }

  /// Collective. A solver rank gets its group's parts.
  CONJURE_COLD std::vector<Buffer<T>> gather(const Views& parts, const Terms& terms) {
    require_matrix();
    gathering_->check([] {}, terms);
    std::vector<Buffer<T>> all;
    all.reserve(parts.size());
    for (const View<const T>& part : parts) all.push_back(arrays_->vector(part, "a null space vector"));
    return all;
  }

  /// Collective. The same for a number in each row.
  CONJURE_COLD Indices for_each_row(Indices part, const char* name, Buffer<Index>& memory) {
    require_matrix();
    gathering_->check([&] { check_one_for_each_row(name, part.size(), summary_.rows); });
    return arrays_->joined(part, name, memory);
  }

  std::string places() const { return placement_lines(gathering_->places(), summary_.transport.letters); }

  void view_places() const {
    if (choices_->view && world_.rank() == 0) *output_ << places();
  }

  Mpi world_;
  std::optional<Choices> choices_;
  std::optional<Gathering> gathering_;
  std::ostream silence_{nullptr};
  std::ostream* output_ = &std::cout;
  std::unique_ptr<Engine<T>> inner_;  // on solver ranks
  std::shared_ptr<GatheredArrays<T>> arrays_;
  bool solving_ = false;                       // between the two halves of a solve
  std::optional<Index> inputs_[matrix_roles];  // this rank's values of each matrix that was assembled
  EngineSummary summary_;
};

template <class T>
std::unique_ptr<Engine<T>> make_gathering_engine(const Mpi& comm, const Options& options,
                                                 const SolverRankMaker<T>& maker) {
  return std::make_unique<GatheringEngine<T>>(comm, options, maker);
}

}  // namespace conjure::detail
