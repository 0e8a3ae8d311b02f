// A job in one space and precision.
#pragma once

#include <cmath>
#include <conjure/conjure.hpp>
#include <iostream>

#include "common/job.hpp"
#include "common/stopwatch.hpp"

#ifdef EXAMPLES_WITH_MPI
#include "common/run_distributed.hpp"
#endif

namespace example {

template <class T, class Space>
conjure::Csr<T, Space> assembled_matrix(const Space& space, const Job& job) {
  if (job.matrix_file) return {space, conjure::read_matrix<T>(*job.matrix_file)};
  if (job.triplets_on_host) return conjure::Csr(assemble<T>(space, job.problem, conjure::Host()));
  return conjure::Csr(assemble<T>(space, job.problem));
}

template <class T, class Space>
conjure::Vector<T, Space> read_vector(const Space& space, const std::string& file, Index rows) {
  const std::vector<T> values = conjure::read_vector<T>(file);
  if (std::ssize(values) != rows)
    conjure::detail::fail(file, " has ", values.size(), " elements, but the matrix has ", rows, " rows");
  return {space, values};
}

template <class T, class Space>
void multiply(const Space& space, const Job& job, const conjure::Csr<T, Space>& csr, Report& report) {
  const conjure::detail::Choices choices(job.options);
  std::optional<conjure::detail::AnyMatrix<T, Space>> a;
  report.setup_seconds = seconds(space, [&] { a.emplace(csr, choices.matrix); });
  report.format = a->format();
  if (choices.view) (job.json ? std::cerr : std::cout) << "Mat Object:\n  type: " << a->description() << "\n";
  const conjure::Vector<T, Space> ones(space, a->columns(), 1);
  conjure::Vector<T, Space> y(space, a->rows());
  a->apply(ones, y);  // loads the kernel
  report.solve_seconds = seconds(space, [&] {
    for (Index k = 0; k < job.products; ++k) a->apply(ones, y);
  });
  report.result.iterations = job.products;
  if (choices.options_left)
    (job.json ? std::cerr : std::cout) << conjure::detail::options_left_lines(job.options);
  if (job.output_file) conjure::write_vector(*job.output_file, y.to_host());
}

template <class T, class Space>
void solve(conjure::Solver<T, Space>& solver, const Job& job, Report& report) {
  const Space& space = solver.space();
  using Vector = conjure::Vector<T, Space>;
  Vector b = job.rhs_file ? read_vector<T>(space, *job.rhs_file, report.rows) : Vector(space, report.rows);
  if (!job.rhs_file) solver.apply(Vector(space, report.rows, 1), b);
  Vector x =
      job.guess_file ? read_vector<T>(space, *job.guess_file, report.rows) : Vector(space, report.rows);
  report.solve_seconds = seconds(space, [&] { report.result = solver.solve(b, x); });
  report.solve_bytes = space.ledger().bytes;
  report.format = solver.format();

  const std::vector<T> answer = x.to_host();
  finish_answer(job, report, answer, conjure::Self(),
                [&] { conjure::write_vector(job.output_file.value_or(""), answer); });
}

template <class T, class Space>
Report run_in(const Job& job) {
#ifdef EXAMPLES_WITH_MPI
  if (job.distributed) return run_distributed<T, Space>(job);
#endif
  const Space space;
  conjure::Solver<T, Space> solver(space, job.options);
  solver.set_output(job.json ? std::cerr : std::cout);
  warn_of_unused_flags(job.options);

  Report report;
  std::optional<conjure::Csr<T, Space>> csr;
  report.assembly_seconds = seconds(space, [&] { csr.emplace(assembled_matrix<T>(space, job)); });
  report.rows = csr->rows();
  report.nonzeros = csr->nonzeros();
  if (job.products > 0) {
    multiply(space, job, *csr, report);
    return report;
  }
  report.setup_seconds = seconds(space, [&] { solver.assemble(*csr); });
  csr.reset();
  report.setup_seconds += seconds(space, [&] { solver.set_up(); });
  solve(solver, job, report);
  return report;
}

template <class T>
Report run_on_host(const Job& job) {
  return run_in<T, conjure::Host>(job);
}

}  // namespace example
