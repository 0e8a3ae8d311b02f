// A job, on any number of ranks and in any space. One process makes its triplets and vectors in the solver's
// space; under a launcher, each rank has its own on the host, as an application does.
#include "cli/run_job.hpp"

#include <algorithm>
#include <cmath>
#include <conjure/io/reading/shared_files.hpp>
#include <iostream>
#include <vector>

#include "cli/load.hpp"
#include "cli/preflight.hpp"
#include "cli/sample.hpp"
#include "cli/structure.hpp"
#include "cli/time_products.hpp"

namespace example {
namespace {

namespace detail = conjure::detail;
using detail::Buffer, detail::Goal, detail::MatrixRole, detail::Purpose, detail::Stage;

void warn_of_unused_flags(const conjure::Options& options) {
  for (const auto& flag : options.unused()) {
    if (flag.name.empty()) fail("'", flag.value, "' belongs to no flag; -help lists the flags");
    std::cerr << "warning: " << flag.name << " is not a flag that this solver reads, and is ignored"
              << (flag.nearest.empty() ? "" : "; did you mean " + flag.nearest + "?") << "\n";
  }
}

/// The first failure, or else the largest residual, with the iterations of all.
conjure::Result all_of(const std::vector<conjure::Result>& results) {
  const auto worst = std::ranges::max_element(results, {}, [](const conjure::Result& each) {
    return each.converged ? each.relative_residual : INFINITY;
  });
  conjure::Result all = *worst;
  if (results.size() > 1 && !all.converged)
    all.message = text("column ", worst - results.begin() + 1, " of b: ", all.message);
  all.iterations = 0;
  for (const conjure::Result& each : results) {
    all.iterations += each.iterations;
    all.inconsistency = std::max(all.inconsistency, each.inconsistency);
  }
  return all;
}

template <class T>
class Run {
 public:
  Run(const Job& job, const Launch& launch, detail::Engine<T>& engine)
      : job_(job),
        launch_(launch),
        comm_(launch.comm()),
        engine_(engine),
        host_(launch.host()),
        memory_(launch.distributed() ? detail::AnyMemory(host_) : engine.site()->memory),
        out_(job.json ? std::cerr : std::cout) {}

  Report run() {
    engine_.set_output(out_);
    comm_.agree([&] { warn_of_unused_flags(job_.options); });
    const bool compared = preflight<T>(job_, comm_, job_.products == 0 || launch_.distributed());
    report_.ranks = comm_.size();
    report_.solver_ranks = engine_.summary().solver_ranks;
    report_.space = engine_.summary().on_gpu ? "cuda" : "host";
    if (job_.dry_run) {
      dry_run();
      return report_;
    }
    launch_.distributed() ? assemble_from_host() : assemble_in_space();
    if (!compared) comm_.agree([&] { check_other_files<T>(job_, report_.rows); });
    if (job_.eigen) {
      find_eigenpairs(*job_.eigen);
    } else if (job_.products > 0) {
      multiply();
    } else {
      solve();
    }
    report_.nonzeros = engine_.summary().nonzeros;
    report_.format = engine_.summary().format.letters;
    if (job_.options.flag("-log_view")) report_.profile = engine_.profile();
    return report_;
  }

 private:
  using Input = detail::MatrixInput<T>;

  Index rows() const { return engine_.summary().rows; }

  double seconds(const std::function<void()>& work) const {
    return seconds_on_all(comm_, engine_.site() != nullptr ? &engine_.site()->memory : nullptr, work);
  }

  /// Sorting counts as assembly, and choosing the format as set-up.
  void assemble_in_space() {
    detail::Assembled<T> sorted;
    report_.assembly_seconds = seconds([&] {
      const auto call = begin_call(engine_.site(), Stage::assembly, Purpose::assembly);
      sorted = engine_.summary().on_gpu ? load<T, conjure::AnySpace::gpu_type>(job_, memory_)
                                        : load<T, conjure::Host>(job_, memory_);
    });
    report_.rows = sorted.csr.rows;
    columns_ = sorted.csr.columns;
    Input input = Input::of(Input::Form::matrix, [&] { return sorted; });
    input.only_multiplied = job_.products > 0;
    report_.setup_seconds = seconds([&] { engine_.assemble(MatrixRole::system, input); });
  }

  void assemble_from_host() {
    report_.assembly_seconds = seconds([&] {
      const detail::Site* site = engine_.site();
      const auto call = begin_call(site, Stage::assembly, Purpose::assembly);
      std::optional<detail::Timed> making(std::in_place, site != nullptr ? &site->memory.ledger() : nullptr,
                                          production(job_));
      // The engine takes all of a rank's triplets at once.
      produce<T>(job_, comm_, host_, detail::max_local_size, [&](const TripletBatch<T>& all) {
        detail::check_square(all.rows, all.columns);
        making.reset();
        report_.rows = all.rows;
        columns_ = job_.share(comm_, all.rows).count;
        engine_.assemble(MatrixRole::system,
                         Input::of(columns_, all.row_indices, all.column_indices, all.values, 0));
      });
    });
  }

  Buffer<T> filled(Index size, T value) const {
    Buffer<T> made;
    comm_.agree([&] { made = filled_with(memory_, size, value); });
    return made;
  }

  /// Its columns, one after the other, and their number.
  std::pair<Buffer<T>, Index> read(const std::string& file) const {
    const auto local = detail::read_local_columns<T>(comm_, file, rows(), copies, true);
    return {detail::copy_of(memory_, local.values), local.columns};
  }

  std::vector<T> on_host(const Buffer<T>& vector) const {
    return detail::fetch(memory_, vector.data(), vector.size());
  }

  Buffer<T> times_ones() const {
    const Buffer<T> ones = filled(columns_, 1);
    Buffer<T> product = filled(rows(), 0);
    const auto call = begin_call(engine_.site(), Stage::assembly, Purpose::caller);
    engine_.apply(ones, product);
    return product;
  }

  void write(const std::vector<T>& vectors, Index count) const {
    detail::write_columns<T>(comm_, job_.output_file.value_or(""), vectors, count);
  }

  void multiply() {
    if (engine_.site() != nullptr) {
      const ProductTimes times = time_products(engine_, job_.products);
      report_.solve_seconds = times.whole * static_cast<double>(job_.products);
      if (launch_.distributed()) report_.product_times = times;
    }
    comm_.all_gather(0);  // the gathered ranks sleep meanwhile
    report_.result.iterations = job_.products;
    if (job_.output_file) write(on_host(times_ones()), 1);
    if (job_.options.flag("-ksp_view")) out_ << engine_.description(&engine_.settings());
    if (job_.options.flag("-options_left")) out_ << detail::options_left_lines(job_.options);
  }

  void solve() {
    for (const auto& give : StructureFiles<T>(comm_, engine_, report_.rows).read(job_))
      report_.assembly_seconds += seconds(give);
    if (const double rtol = engine_.settings().rtol.value_or(0); rtol >= 1)
      std::cerr << "warning: -ksp_rtol " << rtol << " is at least 1, so even x = 0 counts as converged\n";
    report_.setup_seconds += seconds([&] { engine_.set_up(Goal::linear_solves); });
    const auto b = job_.rhs_file ? read(*job_.rhs_file) : std::pair(times_ones(), Index{1});
    const Index count = b.second;
    auto guess = job_.guess_file ? read(*job_.guess_file) : std::pair(filled(count * rows(), 0), count);
    if (guess.second != count) fail("-x0 has ", guess.second, " columns, but b has ", count);
    Buffer<T>& x = guess.first;
    std::vector<conjure::Result> results;
    report_.solve_seconds = seconds([&] {
      results = count == 1 ? std::vector{engine_.solve(b.first, x, engine_.settings())}
                           : engine_.solve_block(b.first, x, count, engine_.settings());
    });
    report_.result = all_of(results);
    report_.advice = engine_.advice();
    if (engine_.site() != nullptr) report_.solve_bytes = engine_.site()->memory.ledger().bytes();

    const std::vector<T> answer = on_host(x);
    long double squares = 0;
    for (const long double value : answer) squares += (value - 1) * (value - 1);
    double sums[] = {static_cast<double>(squares), std::isfinite(squares) ? 0.0 : 1.0};
    comm_.sum(sums, 2);
    if (!job_.rhs_file) report_.error_norm = std::sqrt(sums[0]);
    if (job_.output_file && sums[1] == 0) write(answer, count);
    if (job_.output_file && sums[1] != 0) report_.result.message += "; x is not finite, and was not written";
  }

  void assemble_mass(const std::string& file) {
    const conjure::Coo<T> b = detail::read_local_rows<T>(comm_, file, copies);
    check_mass_size(file, b.rows, b.columns, report_.rows);  // it may be a pipe
    engine_.assemble(MatrixRole::mass, Input::of(b));
  }

  void find_eigenpairs(const conjure::EigenSettings& settings) {
    if (job_.mass_file) report_.assembly_seconds += seconds([&] { assemble_mass(*job_.mass_file); });
    if (!settings.target) report_.setup_seconds += seconds([&] { engine_.set_up(Goal::eigenpairs); });
    auto guess = job_.guess_file ? read(*job_.guess_file)
                                 : std::pair(filled(settings.count * rows(), 0), settings.count);
    if (guess.second != settings.count)
      fail("-x0 has ", guess.second, " columns, but -eps_nev is ", settings.count);
    Buffer<T>& vectors = guess.first;
    conjure::EigenResult found;
    report_.solve_seconds =
        seconds([&] { found = detail::find_eigenpairs<conjure::AnySpace, T>(engine_, vectors, settings); });
    report_.result = {found.converged, found.reason, found.iterations, 0, 0, found.message};
    report_.eigenvalues = found.eigenvalues;
    report_.residuals = found.residuals;
    if (!job_.output_file) return;
    if (found.reason != conjure::Reason::diverged_nanorinf) return write(on_host(vectors), settings.count);
    report_.result.message += "; no vectors were written";
  }

  /// A scale model of what the functions above allocate.
  void dry_run() {
    Sample<T> sample;
    comm_.agree([&] {
      sample = sample_of<T>(job_, comm_, report_.solver_ranks);
      if (job_.products == 0 || launch_.distributed()) detail::check_square(sample.rows, sample.columns);
    });
    detail::PlannedInput planned{sample.local_rows, sample.local_entries};
    planned.solves = job_.products == 0;
    planned.index_bytes = job_.matrix_file ? 8 : 4;
    const bool in_batches = !job_.matrix_file && !launch_.distributed();
    if (in_batches) {
      const double row_entries = static_cast<double>(planned.entries) / static_cast<double>(planned.rows);
      planned.batch = static_cast<Index>(static_cast<double>(job_.problem.batch_rows()) * row_entries) + 1;
      planned.made_in_space = !job_.triplets_on_host;
    }
    report_.estimates = engine_.estimate_memory(sample.block, planned);
    report_.rows = sample.rows;
    for (const Index entries : comm_.all_gather(sample.local_entries)) report_.nonzeros += entries;
    if (!in_batches)
      set_aside(report_.estimates, report_.nonzeros * (2 * planned.index_bytes + Index{sizeof(T)}));
  }

  Job job_;
  const Launch& launch_;
  const detail::AnyComm& comm_;
  detail::Engine<T>& engine_;
  conjure::Host host_;
  detail::AnyMemory memory_;  // of the program's vectors
  std::ostream& out_;
  Index columns_ = 0;  // this rank's elements of x
  Report report_;
};

template <class T>
Report run_in_precision(const Job& job, const Launch& launch) {
  const detail::ChosenEngine<T> chosen = launch.choose_engine<T>(job.options);
  Report report = Run<T>(job, launch, *chosen.engine).run();
  report.obstacle = chosen.obstacle;
  return report;
}

}  // namespace

Report run_job(const Job& job, const Launch& launch) {
  bool single = false;
  launch.comm().agree([&] {
    single = job.options.choice<bool>("-precision", {{"double", false}, {"single", true}});
    terms_of(job).check(launch.comm());
  });
  return single ? run_in_precision<float>(job, launch) : run_in_precision<double>(job, launch);
}

}  // namespace example
