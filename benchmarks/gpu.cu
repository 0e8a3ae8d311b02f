// Times each model problem in each format beside cuSPARSE and cuBLAS, and checks that their answers agree.
//
//   -part cg|product|assembly|methods|multigrid    one of the tables; the default is all
//   -only NAME                                     one problem
//   -csv FILE                                      also write what benchmarks/chart.py draws
#include <cstdio>
#include <fstream>

#include "measure.hpp"
#include "methods.hpp"
#include "multigrid.hpp"
#include "peers/vendor_cg.cuh"

namespace benchmark {

namespace detail = conjure::detail;
using Csr = conjure::Csr<double, conjure::Cuda>;
using Solver = conjure::Solver<double, conjure::Cuda>;
using Vector = conjure::Vector<double, conjure::Cuda>;

/// Row i has about 2 / u(i)^(1 / 1.2) entries, so a few rows have hundreds of thousands. Columns are random.
struct PowerLawRow {
  Index rows;
  const Index* offsets = nullptr;
  std::int32_t* columns = nullptr;
  double* values = nullptr;

  __host__ __device__ Index operator()(Index row) const {
    const Index length =
        detail::lesser(static_cast<Index>(2 * pow(1 - detail::uniform(row), -1 / 1.2)), rows);
    const Index stretch = rows / length;
    for (Index k = 0; offsets != nullptr && k < length; ++k) {
      const double u = detail::uniform(rows + offsets[row] + k);
      columns[offsets[row] + k] =
          static_cast<std::int32_t>(k * stretch + static_cast<Index>(u * static_cast<double>(stretch)));
      values[offsets[row] + k] = u;
    }
    return length;
  }
};

/// Visits n places in an order without locality.
template <class T>
struct Shuffled {
  const T* from;
  Index n;
  __host__ __device__ T operator()(Index k) const { return from[k * 2'654'435'761 % n]; }
};

class Benchmark {
 public:
  explicit Benchmark(const conjure::Options& options) : only_(options.text("-only")) {
    if (const auto file = options.text("-csv")) {
      csv_.open(*file);
      if (!csv_) detail::fail("cannot write ", *file);
      csv_ << "table,problem,series,value\n";
    }
    const Vector from(gpu_, Index{1} << 28, 1);
    Vector to(gpu_, from.size());
    bandwidth_ = 16 * static_cast<double>(from.size()) / median_seconds(gpu_, [&] { to.assign(from); });
    std::printf("%s; copy bandwidth %.2f TB/s\n", gpu_.description().c_str(), bandwidth_ / 1e12);
  }

  bool all_agree() const { return agree_; }

  void cg() {
    std::printf("\nJacobi CG\n%-18s %-11s %9s %9s %7s %7s %10s %9s  %s\n", "problem", "format", "us/iter",
                "bytes/row", "of copy", "gain", "convert ms", "set-up ms", "answer");
    for (const Case which : std::vector<Case>{{"laplace2d", 10'000},
                                              {"poisson3d", 256},
                                              {"diffusion3d", 256},
                                              {"mesh3d", 256},
                                              {"laplace2d", 1000},
                                              {"laplace2d", 256}}) {
      if (only_.value_or(which.name) == which.name) cg(which);
    }
  }

  void products() {
    std::printf("\ny = A x, in microseconds\n%-18s %9s %9s %9s %6s  %s\n", "problem", "cuSPARSE", "csr",
                "auto", "", "answer");
    for (const Case which : std::vector<Case>{{"laplace2d", 10'000},
                                              {"poisson3d", 256},
                                              {"diffusion3d", 256},
                                              {"mesh3d", 256},
                                              {"flow3d", 74}}) {
      if (only_.value_or(which.name) == which.name)
        product(label(which), Csr(example::assemble<double>(gpu_, which.problem())));
    }
    if (only_.value_or("power_law") != "power_law") return;
    constexpr Index rows = 4'000'000;
    const auto offsets = detail::offsets_of(gpu_, rows, PowerLawRow{rows});
    const detail::Buffer<std::int32_t> columns(gpu_, detail::last_of(gpu_, offsets));
    const detail::Buffer<double> values(gpu_, columns.size());
    detail::tabulate<Index>(gpu_, rows, PowerLawRow{rows, offsets.data(), columns.data(), values.data()});
    product("power_law", Csr(gpu_, conjure::CsrArrays<double>{rows, rows, offsets, columns, values}));
  }

  void assembly() {
    std::printf("\npoisson3d 256 from 32-bit triplets on the host\n%-12s %11s %20s\n", "order", "assemble s",
                "update_values ms");
    const example::Problem problem{example::Problem::Kind::poisson3d, 256};
    const conjure::Host host;
    const auto given = example::triplets<double>(host, problem, 0, problem.rows());
    for (const char* order : {"by rows", "shuffled"}) {
      const auto shuffle = [&]<class T>(const detail::Buffer<T>& array) {
        const std::vector<T> before = detail::fetch(host, array.data(), array.size());
        host.for_each(array.size(),
                      detail::Tabulate<Shuffled<T>, T>{{before.data(), array.size()}, array.data()});
      };
      if (order == std::string("shuffled")) {
        shuffle(given.rows);
        shuffle(given.columns);
        shuffle(given.values);
      }
      Solver solver(gpu_, jacobi_cg());
      const double assemble = median_seconds(
          gpu_, [&] { solver.assemble(problem.rows(), given.rows, given.columns, given.values); });
      solver.set_up();
      const Vector values(gpu_, given.values);
      std::printf("%-12s %11.2f %20.1f\n", order, assemble,
                  1e3 * median_seconds(gpu_, [&] { solver.update_values(values); }));
    }
  }

  void methods() const { time_methods(gpu_, bandwidth_, only_); }
  void multigrid() { time_multigrid(gpu_, only_, csv_); }

 private:
  static std::string label(const Case& which) { return detail::text(which.name, " ", which.n); }

  const char* verdict(bool same) {
    agree_ = agree_ && same;
    return same ? "agrees" : "DIFFERS";
  }

  void cg(const Case& which) {
    const Csr csr(example::assemble<double>(gpu_, which.problem()));
    const Vector b = times_ones(csr);
    Vector x(gpu_, csr.rows());
    Vector vendor_x(gpu_, csr.rows());
    Timing vendor;
    for (const std::string format : {"auto", "csr", "ell", "dia", "plain dia"}) {
      Solver solver(gpu_, jacobi_cg(format == "plain dia" ? "-mat_type dia -mat_compress false"
                                                          : "-mat_type " + format));
      if (format.ends_with("dia") && which.name == std::string("mesh3d")) continue;  // refused
      const double convert = median_seconds(gpu_, [&] { solver.assemble(csr); });
      const double set_up = example::seconds(gpu_, [&] { solver.set_up(); });
      const Timing ours = time_solves(solver, b, x, 400);
      if (vendor.iterations == 0) {
        vendor = time_vendor(csr, b, vendor_x, ours.iterations);
        const double bytes =
            152 + 4 + 12 * static_cast<double>(csr.nonzeros()) / static_cast<double>(csr.rows());
        row(which, "cuSPARSE", vendor, vendor, bytes);
        std::printf("\n");
      }
      row(which, format == "auto" ? "auto: " + solver.format() : format, ours, vendor, bytes_per_row(solver));
      // The answer is near 1 in every element, so this is a relative difference.
      const double difference = distance(x, vendor_x) / std::sqrt(csr.rows());
      std::printf(" %10.1f %9.1f  %s to %.0e\n", convert * 1e3, set_up * 1e3, verdict(difference <= 1e-6),
                  difference);
    }
  }

  Timing time_vendor(const Csr& csr, const Vector& b, Vector& x, Index iterations) const {
    VendorCg cg(csr);
    cg.solve(b, x, 2);
    const double seconds = example::seconds(gpu_, [&] { cg.solve(b, x, iterations); });
    return {seconds / static_cast<double>(iterations), iterations};
  }

  /// As -ksp_view gives it.
  static double bytes_per_row(const Solver& solver) {
    const std::string view = solver.description();
    return std::stod(view.substr(view.find("moving ") + 7));
  }

  void row(const Case& which, const std::string& format, const Timing& ours, const Timing& vendor,
           double bytes) {
    const double seconds = ours.seconds_per_iteration;
    std::printf("%-18s %-11s %9.1f %9.0f %6.0f%% %7.2f", label(which).c_str(), format.c_str(), seconds * 1e6,
                bytes, 100 * bytes * static_cast<double>(which.problem().rows()) / seconds / bandwidth_,
                vendor.seconds_per_iteration / seconds);
    csv_ << "cg," << label(which) << "," << format << "," << seconds * 1e6 << "\n";
  }

  void product(const std::string& name, const Csr& csr) {
    constexpr int repeats = 20;
    const auto microseconds = [&](const auto& once) {
      return 1e6 / repeats * median_seconds(gpu_, [&] {
               for (int k = 0; k < repeats; ++k) once();
             });
    };
    VendorCg vendor(csr);
    const detail::Team<conjure::Cuda> team{gpu_, csr.rows()};
    team.run(detail::Tabulate<detail::RandomAt, double>{{0, 1}, vendor.input().data()});
    const double theirs = microseconds([&] { vendor.multiply(); });
    Vector y(gpu_, csr.rows());
    bool same = true;
    const auto time = [&](const auto& multiply) {
      y.fill(std::nan(""));
      const double ours = microseconds(multiply);
      team.run(detail::ScaledDifference<double>{y.data(), 1, y.data(), vendor.output().data()});
      same = same && detail::norm(team, y.data()) <= 1e-13 * detail::norm(team, vendor.output().data());
      return ours;
    };
    Solver chosen(gpu_);
    chosen.assemble(csr);
    const double as_csr = time([&] { csr.apply(vendor.input(), y); });
    const double as_chosen = time([&] { chosen.apply(vendor.input(), y); });
    std::printf("%-18s %9.0f %9.0f %9.0f %6s  %s\n", name.c_str(), theirs, as_csr, as_chosen,
                chosen.format().c_str(), verdict(same));
  }

  conjure::Cuda gpu_;
  std::optional<std::string> only_;
  std::ofstream csv_;
  double bandwidth_ = 0;
  bool agree_ = true;
};

}  // namespace benchmark

int main(int argc, char** argv) try {
  const conjure::Options options(argc, argv);
  const int parts = options.choice<int>(
      "-part", {{"all", 31}, {"cg", 1}, {"product", 2}, {"assembly", 4}, {"methods", 8}, {"multigrid", 16}});
  benchmark::Benchmark all(options);
  if ((parts & 1) != 0) all.cg();
  if ((parts & 2) != 0) all.products();
  if ((parts & 4) != 0) all.assembly();
  if ((parts & 8) != 0) all.methods();
  if ((parts & 16) != 0) all.multigrid();
  return all.all_agree() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu: %s\n", error.what());
  return 2;
}
